"""`mulnet fit --table`, `mulnet.fit_table` and `mulnet.Regressor`."""

import io
import json
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

import mulnet

pytestmark = pytest.mark.filterwarnings("ignore::mulnet.TableWarning")


def lift(alpha, speed):
    return 0.5 + alpha * speed / 1000 - alpha**2


def runs(rows=60, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"alpha": random.uniform(-1, 1, rows), "speed": random.uniform(900, 1700, rows)}
    ).round(4)
    return table.assign(lift=lift(table.alpha, table.speed).round(9))


def network(model):
    return json.loads(model.__reduce__()[1][0])["network"]


def fit_file(path, target="lift"):
    return mulnet.fit_table(path, target=target, method="sparse")


def test_the_command_fits_evaluates_and_plots(command, tmp_path):
    table = runs().assign(drag=lambda t: t.alpha**2 + 0.1, note="ok")
    table.loc[[4, 9], "lift"] = [np.nan, -999]
    table.to_csv(tmp_path / "runs.csv")
    result = command("fit --table runs.csv --target lift drag --missing -999 -1e30 -o wing.json")
    for line in [
        "(rms, cross-validated)",
        "a linear fit has",
        "58 rows with the inputs alpha, speed",
        "left out `note`, which holds text",
        "left out 1 row where `lift` is missing: row 6",
        "left out 1 row where `lift` is marked as missing: row 11",
    ]:
        assert line in result.stdout

    (tmp_path / "points.csv").write_text("Speed;Alpha\nm/s;rad\n1000;0,5\n#N/A;0\n")
    result = command("eval wing.json points.csv")
    values = pd.read_csv(io.StringIO(result.stdout)).to_numpy()
    np.testing.assert_allclose(values, [[lift(0.5, 1000), 0.35], [np.nan] * 2], atol=1e-7)
    assert "skipped row 2 as units" in result.stderr

    command("plot wing.json -o wing.svg")
    picture = ElementTree.parse(tmp_path / "wing.svg").getroot()
    assert "drag at held-out rows" in "".join(picture.itertext())
    assert len(picture.findall(".//{*}circle")) == 4 * 58


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--target lfit", 1, "did you mean `lift`"),
        ("--target lift -o runs.csv", 2, "would overwrite the table"),
        ("--target lift --inputs lift", 2, "both an input and a target"),
        ("--target lift --measure scaled", 2, "rms and l2"),
        ("--target lift --method chebyshev", 2, "sparse, ridge or grown"),
        ("--target lift --max-calls 9", 2, "cannot be used with"),
        ("--target lift --inputs alpha --tol 1e-3", 3, "was not met"),
        ("", 2, "--target"),
    ],
)
def test_the_command_names_what_is_wrong(command, tmp_path, arguments, status, message):
    runs().to_csv(tmp_path / "runs.csv", index=False)
    assert message in command(f"fit --table runs.csv {arguments}", status=status).stderr


def fortran(table, path):
    lines = ["".join(f"{x:26.16E}".replace("E", "D") for x in row) for row in table.to_numpy()]
    path.write_text("\n".join(["   ALPHA   SPEED   LIFT", *lines]))


def titled(table, path):
    header, *rows = table.to_csv(index=False).splitlines()
    lines = ["Tunnel 2,,", "Date,2024,", ",,", header, "rad,m/s,-", *rows[:5], "# lunch", *rows[5:]]
    path.write_bytes("\r".join(lines).encode())


def workbook(table, path):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"about": ["tunnel runs"]}).to_excel(book, sheet_name="notes")
        table.to_excel(book, sheet_name="runs", startrow=2, startcol=1, index=False)


WAYS = {
    "index.csv": lambda t, p: t.to_csv(p),
    "counted.csv": lambda t, p: t.to_csv(p, index_label="run"),
    "german.csv": lambda t, p: t.assign(wer="Jürgen").to_csv(
        p, sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n"
    ),
    "unicode.txt": lambda t, p: t.to_csv(p, sep="\t", encoding="utf-16"),
    "marked.csv": lambda t, p: t.to_csv(p, encoding="utf-8-sig", index=False, quoting=1),
    "sep.csv": lambda t, p: p.write_text("sep=|\n" + t.to_csv(sep="|")),
    "numpy.txt": lambda t, p: np.savetxt(p, t, header=" ".join(t.columns)),
    "shuffled.csv": lambda t, p: pd.concat([t, t[:7]]).sample(frac=1, random_state=0).to_csv(p),
    "padded.csv": lambda t, p: t.assign(rig=3, blank=np.nan).to_csv(p),
    "fort.7": fortran,
    "titled.csv": titled,
    "book.xlsx": workbook,
}


@pytest.mark.parametrize("name", WAYS)
def test_every_way_of_saving_gives_the_same_network(tmp_path, name):
    WAYS[name](runs(), tmp_path / name)
    assert network(fit_file(tmp_path / name)) == network(fit_file(runs()))


@pytest.mark.parametrize("order", "CF")
def test_arrays_on_disk_have_numbered_columns(tmp_path, order):
    np.save(tmp_path / "runs.npy", np.asarray(runs(), order=order))
    model = fit_file(tmp_path / "runs.npy", "x3")
    assert model.inputs == ("x1", "x2") and network(model) == network(fit_file(runs()))


def test_text_among_numbers_is_named(tmp_path):
    table = runs().astype({"speed": object})
    table.loc[7, "speed"] = "fast"
    table.to_excel(tmp_path / "runs.xlsx", index=False)
    with pytest.raises(mulnet.FormatError, match="row 9: `fast` in column `speed`"):
        fit_file(tmp_path / "runs.xlsx")
    with pytest.raises(mulnet.FormatError, match="row 7: 'fast' in column `speed`"):
        fit_file(table)


def test_arrays_frames_and_dicts_agree():
    table = runs()
    X, y = table[["alpha", "speed"]], table.lift
    models = [
        mulnet.fit_table(X, y),
        mulnet.fit_table(table, target="lift"),
        mulnet.fit_table(table.to_dict("list"), target=["lift"]),
        mulnet.fit_table(X.to_numpy(), y.to_numpy(), inputs=X.columns, outputs="lift"),
    ]
    for model in models:
        assert (model.inputs, model.outputs) == (("alpha", "speed"), ("lift",))
        assert network(model) == network(models[0])
    assert models[0](0.25, 1200) == pytest.approx(lift(0.25, 1200), abs=1e-7)
    assert pickle.loads(pickle.dumps(models[0])).plot().svg == models[0].plot().svg


def test_python_users_are_warned_and_refused_clearly():
    table = runs()
    table.loc[3, "alpha"] = np.nan
    with pytest.warns(mulnet.TableWarning, match="1 row where `alpha` is missing: row 3"):
        fit_file(table)
    with pytest.raises(mulnet.ArgumentError, match="has 60 rows, but `f` has 59"):
        mulnet.fit_table(np.ones((60, 2)), np.ones(59))
    with pytest.raises(mulnet.FormatError, match="3 usable rows, but a fit needs at least 5"):
        fit_file(table[:4])
    with pytest.raises(mulnet.ToleranceError) as missed:
        mulnet.fit_table(table, target="lift", inputs="alpha", tol=1e-3)
    assert missed.value.model.report.met is False


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_the_regressor_is_a_scikit_learn_estimator():
    check_estimator(mulnet.Regressor())


def test_the_regressor_clamps_and_keeps_its_model():
    table = runs()
    regressor = mulnet.Regressor().fit(table[["alpha", "speed"]], table.lift)
    edge = regressor.model_.domain["alpha"][1]
    far = pd.DataFrame({"alpha": [50.0], "speed": [1000.0]})
    assert regressor.predict(far) == pytest.approx([lift(edge, 1000)], abs=1e-6)


def test_scikit_learn_is_optional():
    script = "import sys; sys.modules['sklearn'] = None; from mulnet import *; import mulnet; "
    run = subprocess.run([sys.executable, "-c", script + "mulnet.Regressor"], capture_output=True)
    assert b"mulnet.Regressor needs scikit-learn" in run.stderr

"""Tables as people save them: sheets, encodings, headers, dates, and frames taken by label."""

import datetime
import struct
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

import mulnet

pytestmark = pytest.mark.filterwarnings("ignore::mulnet.TableWarning")

TABLES = Path(__file__).parent / "fixtures" / "tables"
X = np.linspace(1, 3.2, 12).round(1)
DAYS = pd.date_range("2031-03-05 06:30", periods=12, freq="47h")
SECONDS = np.array([day.timestamp() for day in DAYS])


def fit(table, target="y", **options):
    return mulnet.fit_table(table, target=target, method="sparse", **options)


@pytest.fixture
def read(command):
    """The named columns of a file, as `mulnet eval` sees them."""

    def read(table, *names, options="", status=0):
        if isinstance(table, str):
            Path("table.txt").write_text(table)
            table = "table.txt"
        on = dict.fromkeys(names, (-1e10, 1e10))
        columns = []
        for index in range(len(names)):
            corners = np.random.default_rng(0).uniform(-1e10, 1e10, (20, len(names)))
            model = mulnet.fit_table(corners, corners[:, index], on=on, method="sparse")
            model.save("pick.json")
            result = command(f"eval pick.json {options}", str(table), status=status)
            if status:
                return result.stderr
            columns.append([float(line) for line in result.stdout.splitlines()[1:]])
        return pytest.approx(np.transpose(columns), rel=0, abs=1e-3, nan_ok=True)

    return read


def test_programs_print_numbers_as_tables_hold_them():
    words = ["0.1234-100", "-0.5+101", "1.5D0", "2.5d-3"]
    model = mulnet.fit(on={"x": (0, 1)}, command=["echo", *words, "{x}"], checks=20)
    assert model(0.5) == pytest.approx([0.1234e-100, -0.5e101, 1.5, 2.5e-3, 0.5], rel=1e-6, abs=0)
    with pytest.raises(mulnet.Error, match="printed `1,5"):
        mulnet.fit(on={"x": (0, 1)}, command=["echo", "1,5", "{x}"])


def save_book(path, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(list(row))
    book.save(path)


def line(slope, x=X):
    return [("x", "y"), *zip(x, slope * x, strict=True)]


def test_the_first_visible_sheet_is_read_unless_one_is_named(command, read):
    about = [("version", 2), ("rig", 7)]
    long = np.linspace(1, 3.2, 40)
    save_book("b.xlsx", ["old"], old=line(5, long), about=about, runs=line(2), more=line(3, long))
    assert fit("b.xlsx")(2.0) == pytest.approx(4)
    assert "the sheet `runs`" in fit("b.xlsx").report.warnings[0]
    assert fit("b.xlsx", sheet="old")(2.0) == pytest.approx(10)
    command("fit --table b.xlsx --sheet MORE --target y -o m.json")
    assert mulnet.load("m.json")(2.0) == pytest.approx(6)
    assert read(Path("b.xlsx"), "x", "y") == np.array(line(2)[1:])
    assert read(Path("b.xlsx"), "x", "y", options="--sheet old") == np.array(line(5, long)[1:])

    command("train --table b.xlsx --sheet old --target y --optimizer lm --blocks 1 -o t.json")
    trained = mulnet.train(table="b.xlsx", sheet="old", target="y", optimizer="lm", blocks=1)
    assert [trained(2.0), mulnet.load("t.json")(2.0)] == pytest.approx([10, 10], rel=1e-3)
    command("build shannon --table b.xlsx --sheet old -o s.json")
    built = mulnet.build.shannon("b.xlsx", sheet="old")
    assert [built(1.0), mulnet.load("s.json")(1.0)] == pytest.approx([5, 5])

    with pytest.raises(mulnet.FormatError, match="no sheet `new`; its sheets are `old`, `about`"):
        fit("b.xlsx", sheet="new")
    save_book("b.xlsx", ["old"], old=line(5), notes=[("nothing here",)])
    with pytest.raises(mulnet.FormatError, match="no visible sheet has numbers"):
        fit("b.xlsx")


@pytest.mark.parametrize(
    "arguments",
    [
        "fit --table t.csv --target y --sheet a",
        "fit --table b.xlsx --target y --encoding utf-8",
        "fit --table t.csv --target y --encoding klingon",
        "fit x --on x=0:1 --sheet a",
        "train x --on x=0:1 --encoding utf-8",
        "eval m.json --at x=2 --sheet a",
    ],
)
def test_an_option_that_cannot_apply_is_refused(command, arguments):
    save_book("b.xlsx", runs=line(2))
    Path("t.csv").write_text("x,y\n1,2\n")
    fit("b.xlsx").save("m.json")
    assert arguments.split()[-2][2:] in command(arguments, status=2).stderr


def test_options_for_files_are_refused_without_one():
    table = {"x": X, "y": X}
    for call in [
        lambda: fit(table, sheet="a"),
        lambda: mulnet.train(table=table, target="y", sheet="a"),
        lambda: mulnet.train("x", {"x": (0, 1)}, sheet="a"),
        lambda: mulnet.build.shannon(table, sheet="a"),
    ]:
        with pytest.raises(mulnet.ArgumentError, match="`sheet` is only for"):
            call()


def save_xlsb(path, rows):
    """The fewest records of [MS-XLSB] that make a workbook."""

    def record(kind, data=b""):
        head = [kind] if kind < 128 else [kind & 127 | 128, kind >> 7]
        return bytes([*head, len(data)]) + data

    def text(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    cells = b""
    for index, row in enumerate(rows):
        cells += record(0, struct.pack("<I", index) + bytes(13))
        for column, cell in enumerate(row):
            kind, data = (6, text(cell)) if isinstance(cell, str) else (5, struct.pack("<d", cell))
            cells += record(kind, struct.pack("<II", column, 0) + data)
    size = record(148, struct.pack("<4I", 0, len(rows) - 1, 0, len(rows[0]) - 1))
    sheet = record(156, struct.pack("<II", 0, 1) + text("rId1") + text("runs"))
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationships><Relationship Id="rId1" Type="{}/{}" Target="{}"/></Relationships>'
    parts = {
        "_rels/.rels": link.format(kinds, "officeDocument", "xl/workbook.bin"),
        "xl/_rels/workbook.bin.rels": link.format(kinds, "worksheet", "worksheets/sheet1.bin"),
        "xl/workbook.bin": record(131) + record(143) + sheet + record(144) + record(132),
        "xl/worksheets/sheet1.bin": record(129) + size + record(145) + cells + record(146),
    }
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)


def test_every_kind_of_workbook_is_read(read):
    save_xlsb("b.xlsb", line(2))
    assert read(Path("b.xlsb"), "x", "y") == np.array(line(2)[1:])
    for name in ["b.ods", "b.xlsx"]:
        pd.DataFrame({"t": DAYS, "y": X}).to_excel(name, index=False, startrow=2, startcol=1)
        assert read(Path(name), "t", "y") == np.column_stack([SECONDS, X])
    first = datetime.datetime(2031, 3, 1, 6, tzinfo=datetime.timezone.utc).timestamp()
    expected = np.array([[first + 86400 * day, 2 * day] for day in range(12)])
    assert (
        read(Path(__file__).parents[1] / "crates/mulnet/tests/fixtures/hidden_dates.xls", "t", "y")
        == expected
    )
    assert fit(TABLES / "old_workbook.xls").report.error < 1e-3


def test_a_damaged_workbook_is_a_format_error(tmp_path):
    damaged = bytearray((TABLES / "old_workbook.xls").read_bytes())
    damaged[1453] = 9
    (tmp_path / "b.xls").write_bytes(damaged)
    with pytest.raises(mulnet.FormatError, match="damaged"):
        fit(tmp_path / "b.xls")


WESTERN = """T (°C),d (µm)|T °C,p|°C,µm|µ,x|A (m²),V (m³)|Höhe,Länge|Größe,Maß|durée,température
Å,x|d (Å),T (°K)|año,señal|pressão,vazão|Ø (mm),l|± (mm),x|cost (€),n|£,¥|½ life,x|angle (°),r
kg/m³,W/m²|‰,x|N·m,°|µs,A|Kühlung °C,Öl|æ,ø|à,é|t (µs),T (°C)|x’,y–z|Temp°F,Nº|über,Weiß|×,÷"""


BIG5 = pytest.mark.xfail(reason="the detector takes two such pairs for Chinese", strict=True)


@pytest.mark.parametrize(
    "header",
    WESTERN.replace("\n", "|").split("|")
    + [pytest.param(header, marks=BIG5) for header in ["µs,µA", "t (µs),T (ºC)"]],
)
def test_western_names_are_read_as_typed(tmp_path, header):
    rows = "".join(f"{x},{x * x % 1:.2f},{2 * x}\r\n" for x in X)
    (tmp_path / "t.csv").write_bytes(f"{header},y\r\n{rows}".encode("cp1252"))
    assert fit(tmp_path / "t.csv").inputs == tuple(header.split(","))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("µs/µA", "cp1252"),
        ("čas", "windows-1250"),
        ("ток", "cp1251"),
        ("温度", "shift_jis"),
        ("µ", "utf-16le"),
    ],
)
def test_an_encoding_can_be_named(command, read, name, encoding):
    Path("t.csv").write_bytes("\n".join([f"{name},y", *(f"{x},{x}" for x in X)]).encode(encoding))
    assert fit("t.csv", encoding=encoding).inputs == (name,)
    assert mulnet.train(table="t.csv", target="y", encoding=encoding, epochs=1).inputs == (name,)
    for verb in ["fit", "train --epochs 1"]:
        command(f"{verb} --table t.csv --target y --encoding {encoding} -o m.json")
        assert mulnet.load("m.json").inputs == (name,)
    assert read(Path("t.csv"), name, options=f"--encoding {encoding}") == X[:, None]


@pytest.mark.parametrize("title", ["", "Made-up calibration\n", "A title of some length\n\n"])
@pytest.mark.parametrize(
    "header",
    ["Data:   y          x", "Data: y x", "Data:\ty\tx", "Data:y x", "Data : y x", "# Columns: y x"]
    + ['VARIABLES = "y" "x"', "Measured values: y x"],
)
def test_a_label_before_the_names_is_no_column(tmp_path, title, header):
    for row in ["   {}   {}", "{} {}", "{}\t{}", "\t{}\t{}", "{} {} "]:
        rows = [row.format(2 * x, x) for x in X]
        (tmp_path / "t.dat").write_text("\n".join([title + header, *rows]))
        model = fit(tmp_path / "t.dat")
        assert model.inputs == ("x",) and model(2.0) == pytest.approx(4), row


def test_the_files_of_other_programs(read):
    path = TABLES / "labelled_header.dat"
    assert read(path, "y", "x") == np.loadtxt(path, skiprows=11)
    path = TABLES / "comsol_export.txt"
    assert read(path, "x", "y", "T (K) @ t=0") == np.loadtxt(path, comments="%")
    assert fit(path, "T (K) @ t=0").inputs == ("x", "y")
    path = TABLES / "foam_forces.dat"
    numbers = np.loadtxt(path.read_text().replace("(", " ").replace(")", " ").splitlines())
    names = ["Time", "forces_pressure_y", "forces_viscous_x", "moment_viscous_z"]
    assert read(path, *names) == numbers[:, [0, 2, 4, 12]]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (
            "% Unit: m\n% T (K) @ t=0, p=1 T (K) @ t=1, p=1\n1 2",
            ["T (K) @ t=0, p=1", "T (K) @ t=1, p=1"],
        ),
        ("wall temperature   heat flux\n1 2", ["wall temperature", "heat flux"]),
        ("# T (deg C) p [k Pa]\n1 2", ["T (deg C)", "p [k Pa]"]),
        ("x [m] y\n1 2\nx [m] y", ["x [m]", "y"]),
        ("# Time\tU\n1\t(2 3 4)", ["Time", "U_x"]),
        ("# Time (total_x total_y total_z)\n1 ( 2 3 4 )", ["Time", "total_x"]),
        ("# Probe 0 (0 0 0)\n# Time\n1 (2 3 4)", ["Time", "x2"]),
        ("t,v\n1,[2,3]", ["t", "v_1"]),
        ("x:,y:\n1,2", ["x:", "y:"]),
        ("x,y\n1,2\nTotal,2", ["x", "y"]),
    ],
)
def test_names_with_spaces_and_vectors(read, text, names):
    assert read(text, *names) == np.array([[1, 2]])


def test_a_name_may_hold_an_equals_sign(command):
    fit({"T @ t=0": X, "y": 2 * X}).save("m.json")
    assert float(command("eval m.json --at 'T @ t=0=2'").stdout) == pytest.approx(4)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("y,x\n5,6", "row 5: `y,x` is a second header"),
        ("\nRun 2\na,b\n5,6", "row 7: `a,b` is a second header"),
        ("a,b,c\n5,6,7", "row 5: `a,b,c` is a second header"),
        ("# y,x\n5,6", "row 5: `y,x` is a second header"),
    ],
)
def test_a_second_header_is_named(read, second, message):
    assert message in read(f"x,y\n1,2\n2,3\n3,4\n{second}\n", "x", "y", status=1)


def test_text_that_ends_like_the_header_is_no_header(read):
    assert "`max` in column `x` is not a number" in read("x\n1\nmax\n2\n", "x", status=1)


def test_a_small_table_above_is_not_skipped_in_silence(tmp_path):
    rows = "".join(f"{x},{x * x % 1:.2f},{2 * x}\n" for x in X)
    (tmp_path / "t.csv").write_text(f"x,y\n1,2\n2,3\nx,z,y\n{rows}")
    assert "the second header `x,z,y` in row 4" in fit(tmp_path / "t.csv").report.warnings[0]


SPELLINGS = """%Y-%m-%d %H:%M:%S|%Y-%m-%dT%H:%M|%Y-%m-%dT%H:%M:%S.%fZ|%Y/%m/%d %H:%M|%d.%m.%Y %H:%M
%d/%m/%Y %H:%M|%m/%d/%Y %I:%M:%S %p|%m/%d/%y %H:%M|%d %b %Y %H:%M|%B %d, %Y %I:%M %p
%d-%b-%y %H:%M"""


@pytest.mark.parametrize("spelling", SPELLINGS.replace("\n", "|").split("|"))
def test_dates_are_seconds_in_any_spelling(command, read, spelling):
    frame = pd.DataFrame({"t": DAYS.strftime(spelling), "y": X})
    assert read(frame.to_csv(index=False), "t") == SECONDS[:, None]
    assert read(frame.t.to_csv(index=False), "t") == SECONDS[:, None]
    frame.to_csv("t.csv", index=False)
    model = fit("t.csv")
    assert model(SECONDS) == pytest.approx(X) and model.eval(frame) == pytest.approx(X)
    assert fit(frame).domain == model.domain
    model.save("m.json")
    assert float(command("eval m.json --at", f"t={frame.t[9]}").stdout) == pytest.approx(X[9])


@pytest.mark.parametrize(
    ("text", "name", "seconds"),
    [
        ("t\n1970-01-02 02:00+02:00", "t", 86400),
        ("t\n1970-01-02 00:00 -0130", "t", 86400 + 5400),
        ("t;y\n1969-12-31 23:59:58,5;1,5", "t", -1.5),
        ("1970-01-02", "t", 86400),
        ("t,y\n1970-01-02 00:00:00,20", "y", 20),
        ("month,x,y\nMar,1,20", "y", 20),
        ("t\n36:00:01.5", "t", 129601.5),
        ("t y\n1970-01-02 00:01:00 7", "t", 86460),
        ("Date Time y\n1970-01-02 12:01:00 AM 7", "Date Time", 86460),
    ],
)
def test_offsets_durations_and_aligned_dates(read, text, name, seconds):
    assert read(text, name) == np.array([[seconds]])


def test_a_late_date_settles_the_order_of_day_and_month(read):
    days = pd.date_range("2031-03-01", periods=1300, freq="15min")
    text = "\n".join(["t", *days.strftime("%d/%m/%Y %H:%M")])
    assert read(text, "t") == np.array([[day.timestamp()] for day in days])


def test_doubtful_dates_get_a_message(command, read):
    frame = pd.DataFrame({"t": [f"{day:02}/03/2031" for day in range(1, 13)], "y": X})
    frame.to_csv("t.csv", index=False)
    for table in ["t.csv", frame]:
        with pytest.raises(mulnet.Error, match="`01/03/2031`.* is an ambiguous date"):
            fit(table)
    fit({"t": DAYS, "y": X}).save("m.json")
    assert "ambiguous" in command("eval m.json --at t=07/03/2031", status=1).stderr
    assert "disagree" in read("t\n13/03/2031\n03/14/2031", "t", status=1)
    assert "row 3: `2031-05-01` in column `x` is a date among numbers" in read(
        "x\n1.4\n2031-05-01\n1.6", "x", status=1
    )
    fit({"x": X / 1e4, "y": X}).save("m.json")
    assert float(command("eval m.json --at x=1/2/2000").stdout) == pytest.approx(2.5)


def test_a_log_with_dates_is_fitted_within_a_period(command):
    log = pd.read_csv(TABLES / "dates.csv", parse_dates=["t"])
    period = "t=2031-03-02 06:00:2031-03-09"
    command("fit --target v -o m.json --table", str(TABLES / "dates.csv"), "--on", period)
    model = mulnet.load("m.json")
    assert model.domain["t"] == (log.t[5].timestamp(), log.t[32].timestamp())
    assert model.eval(log[5:33]) == pytest.approx(log.v[5:33], abs=1e-3)
    assert fit(log, "v", on={"t": (log.t[5], "2031-03-09")}).domain == model.domain


@pytest.mark.parametrize(
    "days",
    [
        pd.Series(DAYS),
        pd.Series(DAYS).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        DAYS.to_numpy().astype("M8[m]"),
        list(DAYS.to_pydatetime()),
        pl.Series(DAYS.to_numpy()).dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
        pd.Series(DAYS - pd.Timestamp(0)),
        list((DAYS - pd.Timestamp(0)).to_pytimedelta()),
    ],
)
def test_the_dates_of_python_are_seconds(days):
    for model in [fit({"t": days, "y": X}), mulnet.fit_table(days, X, inputs="t")]:
        assert model(SECONDS) == pytest.approx(X) and model.eval(days) == pytest.approx(X)
        assert model(t=days[3]) == pytest.approx(X[3])
        assert model.gradient(days[3]) == pytest.approx([0.2 / (47 * 3600)])


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_with_dates_and_decimals(library):
    prices = [Decimal(f"{x * x % 1:.2f}") for x in X]
    y = X + np.array(prices, dtype=float)
    frame = library.DataFrame(
        {"t": [*DAYS.to_pydatetime(), None], "p": [*prices, None], "y": [*y, 1]}
    )
    model = fit(frame)
    assert model.eval(frame) == pytest.approx([*y, np.nan], nan_ok=True)
    assert model.eval([DAYS[0], prices[0]]) == pytest.approx(y[0])
    assert mulnet.train(table=frame, target="y", epochs=1).inputs == ("t", "p")
    regressor = mulnet.Regressor().fit(frame[:12][["t", "p"]], y)
    assert regressor.predict(frame[:12][["p", "t"]]) == pytest.approx(y)


def test_labels_count_in_every_call():
    model = mulnet.fit("a + 10*b^2", {"a": (0, 3), "b": (0, 3)})
    frame = pd.DataFrame({"b": [2.0], "note": ["ok"], "a": [1.0]})
    for point in [
        frame.iloc[0],
        frame[["b", "a"]].iloc[0],
        frame.iloc[0].to_dict(),
        next(frame.itertuples()),
        frame.to_records()[0],
        frame.rename(columns={"a": "A "}),
        frame.to_dict("list"),
        pl.DataFrame(frame.to_dict("list")),
    ]:
        assert np.ravel([model.eval(point), model(point)]) == pytest.approx([41, 41])
        assert model.gradient(point).ravel() == pytest.approx([1, 40])
        assert model.hessian(point).ravel() == pytest.approx([0, 0, 0, 20], abs=1e-6)
    with pytest.raises(mulnet.ArgumentError, match="one column `a`"):
        model.eval(pd.Series({"b": 2.0, "c": 1.0}))
    double = mulnet.fit("2*x", {"x": (0, 3)})
    assert double.eval(pd.Series({"first": 1.0, "second": 2.0})) == pytest.approx([2, 4])
    assert double.eval(pd.Series({"w": 1.0, "x": 2.0})) == pytest.approx(4)


def test_a_subclass_of_the_regressor_predicts_by_label():
    class Tagged(mulnet.Regressor):
        def __init__(self, tag="rig", seed=0):
            super().__init__(method="sparse", seed=seed)
            self.tag = tag

    frame = pd.DataFrame({"a": X, "b": X * X % 1})
    regressor = clone(Tagged("tunnel")).fit(frame, frame.a + 10 * frame.b)
    other = frame[["b", "a"]]
    for point in [other[:1], other.iloc[0], other.iloc[0].to_dict()]:
        assert regressor.predict(point) == pytest.approx([1])

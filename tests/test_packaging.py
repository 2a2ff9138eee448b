"""The crates and the wheel carry the licences, the README and the dependencies' notices."""

import re
import subprocess

import pytest
from notices import NOTICES, ROOT, notices

LICENCES = {"LICENSE-MIT", "LICENSE-APACHE", NOTICES.name}


def cargo(*arguments):
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, text=True)


@pytest.mark.parametrize("crate", sorted(path.name for path in (ROOT / "crates").iterdir()))
def test_a_crate_carries_them(crate):
    """A crate needs `readme.workspace = true`, and a symbolic link to each licence."""
    files = cargo("package", "--list", "--allow-dirty", "--package", crate).split()
    assert {"README.md", *LICENCES} <= set(files)
    assert all((ROOT / "crates" / crate / name).samefile(ROOT / name) for name in LICENCES)


def test_the_wheel_is_told_to_carry_them():
    settings = (ROOT / "pyproject.toml").read_text()
    assert set(re.findall(r'"(.+?)"', re.search("license-files = (.*)", settings)[1])) == LICENCES
    assert 'readme = "README.md"' in settings


def test_every_linked_crate_has_its_notice():
    text = NOTICES.read_text("utf-8")
    is_current = text == notices()
    assert is_current, "run scripts/notices.py"
    tree = cargo("tree", "--workspace", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {line.split()[0] for line in tree.splitlines() if line and str(ROOT) not in line}
    sections = re.findall(r"^={100}\n(.*)\n-{100}\n((?s:.*?))(?=^={100}$|\Z)", text, re.M)
    assert linked <= {name for names, _ in sections for name in names.split(", ")}
    bsd = [names for names, terms in sections if "Redistributions in binary form" in terms]
    assert {"encoding_rs", "faer", "numpy", "sobol_burley", "xsf"} <= set(
        ", ".join(bsd).split(", ")
    )

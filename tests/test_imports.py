"""Imports run one way: between the files of a crate, between its folders, and between crates.

A crate's `lib.rs` lists its folders after the words "from the bottom up". A folder's `mod.rs` lists
those that it needs after the words "may use", or says that it "uses no other folder".

A name is followed through re-exports to the file that defines it. Unit tests may use anything. A
call of a method names no path, and so is not seen.
"""

import re
import shutil
import subprocess
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
CRATES = sorted(path.name for path in (ROOT / "crates").iterdir())

NOT_CODE = re.compile(r'//.*|(?s:\br(#*)".*?"\1|"(?:\\.|[^"\\])*")|\'(?:\\.|[^\'\\])\'')
UNIT_TESTS = re.compile(r"^#\[cfg\(test\)\]\n(?:pub\S* )?mod \w+ \{$.*?^\}$", re.M | re.S)
USE = re.compile(r"(#\[cfg\((?:doc|test)\)\]\s*)?(?:pub\S* )?\buse ([^;]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")


def leaves(tree):
    """The name and the path of everything that the text after `use` brings in."""
    prefixes, path, name = [()], (), None
    for token in re.findall(r"as \w+|\w+|[*{},]", tree + ","):
        if token == "{":
            prefixes.append(prefixes[-1] + path)
        elif token.startswith("as "):
            name = token[3:]
            continue
        elif token not in "},":
            path += (token,)
            continue
        elif path:
            whole = prefixes[-1] if path == ("self",) else prefixes[-1] + path
            yield name or whole[-1], whole
        if token == "}":
            prefixes.pop()
        path, name = (), None


class Crate:
    """Its modules, each known by its path from the root, such as `("table", "cell")`."""

    def __init__(self, source):
        self.files, self.code, self.imports = {}, {}, {}
        for file in sorted(source.rglob("*.rs")):
            parts = file.relative_to(source).with_suffix("").parts
            if "tests" in parts or parts == ("main",):
                continue
            module = parts[:-1] if parts[-1] in ("mod", "lib") else parts
            code = UNIT_TESTS.sub("", NOT_CODE.sub("", file.read_text("utf-8")))
            trees = [tree for condition, tree in USE.findall(code) if not condition]
            self.files[module], self.code[module] = file, USE.sub("", code)
            self.imports[module] = [leaf for tree in trees for leaf in leaves(tree)]

    def home(self, module, path, seen=()):
        """The module that defines what `path` means in `module`, or None if another crate does."""
        first, rest = path[0], path[1:]
        starts = {"crate": (), "self": module, "super": module[:-1]}
        if first in starts or (*module, first) in self.files:
            inner = starts.get(first, (*module, first))
            return self.home(inner, rest, seen) if rest else inner
        if first == "*" or self.defines(module, first):
            return module
        if (module, first) in seen:
            return None
        origins = [whole for name, whole in self.imports[module] if name == first]
        origins += [(*whole[:-1], first) for name, whole in self.imports[module] if name == "*"]
        homes = (self.home(module, whole + rest, (*seen, (module, first))) for whole in origins)
        return next((home for home in homes if home is not None), None)

    def defines(self, module, name):
        kinds = r"struct|enum|trait|type|const|static|fn|macro_rules!"
        # Methods are indented, and so are the enums that a macro is given.
        start = rf"^(?:pub\S* )?(?:const |unsafe )*(?:{kinds})|^ +(?:pub\S* )?enum"
        return re.search(rf"(?:{start}) {name}\b", self.code[module], re.M)

    def needs(self, module):
        """The other modules that it uses. What it only passes on from its children is not used."""
        code, homes = self.code[module], set()
        for name, path in self.imports[module]:
            home = self.home(module, path)
            is_within = home is not None and home[: len(module)] == module
            if not is_within or re.search(rf"\b{re.escape(name)}\b", code):
                homes.add(home)
        homes |= {self.home(module, tuple(path.split("::"))) for path in PATH.findall(code)}
        return homes - {None, module}

    def listed(self, module, words):
        """The names in the rest of the sentence with `words`, in the module's opening comment."""
        comment = "".join(re.findall(r"^//!(.*)", self.files[module].read_text("utf-8"), re.M))
        sentence = re.search(rf"(?:{words})([^.]*)", comment, re.I)
        return sentence and re.findall(r"`(\w+)`", sentence[1])


def folder_faults(crate):
    folders = {module[0] for module in crate.files if len(module) > 1}
    order = crate.listed((), "from the bottom up") or []
    if folders and set(order) != {module[0] for module in crate.files if module}:
        yield "lib.rs must list every folder from the bottom up, and no file may lie beside them"
        return
    for folder in sorted(folders):
        allowed = crate.listed((folder,), "may use|uses no other folder")
        if allowed is None:
            yield f"{folder}/mod.rs must say what it may use"
            continue
        for other in sorted(set(allowed) - set(order[: order.index(folder)])):
            yield f"{folder} may not use {other}, which is not below it"
        for module in (module for module in crate.files if module[:1] == (folder,)):
            for other in sorted(crate.needs(module)):
                if not other or other[0] not in (folder, *allowed):
                    yield f"{'::'.join(module)} uses {'::'.join(other) or 'lib.rs'}"


def faults(source):
    crate = Crate(source)
    found = list(folder_faults(crate))
    found += [f"{'::'.join(at)} has a #[path]" for at in crate.code if "#[path" in crate.code[at]]
    graph = {module: crate.needs(module) for module in crate.files}
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return found
        except CycleError as error:
            circle = error.args[1][::-1]
            found.append("circle: " + " -> ".join("::".join(at) or "lib.rs" for at in circle))
            graph[circle[0]].remove(circle[1])


@pytest.mark.parametrize("crate", CRATES)
def test_imports_run_one_way(crate):
    assert faults(ROOT / "crates" / crate / "src") == []


@pytest.mark.parametrize(
    ("file", "line", "fault"),
    [
        ("spectrum/kernel.rs", "use crate::{train::Init};", "spectrum::kernel uses train::options"),
        ("train/adam.rs", "fn f(_: crate::construct::Units) {}", "uses construct::options"),
        ("train/adam.rs", "use super::super::construct as c;", "train::adam uses construct"),
        ("train/stack.rs", "use super::{plan::*};", "circle: .*train::plan"),
        ("train/adam.rs", "use super::on_table as run;", "circle: .*train::adam"),
        ("train/adam.rs", '#[path = "../lib.rs"]\nmod mounted;', r"train::adam has a #\[path\]"),
        ("loose.rs", "", "no file may lie beside them"),
        ("spectrum/kernel.rs", "// use crate::train::Init;", None),
    ],
)
def test_a_planted_fault_is_found(tmp_path, file, line, fault):
    source = shutil.copytree(ROOT / "crates/mulnet-papers/src", tmp_path / "src")
    with (source / file).open("a") as code:
        code.write(f"{line}\n")
    found = "\n".join(faults(source))
    assert re.search(fault, found) if fault else not found


def test_a_folder_cannot_give_itself_leave_to_look_upward(tmp_path):
    source = shutil.copytree(ROOT / "crates/mulnet-papers/src", tmp_path / "src")
    file = source / "spectrum/mod.rs"
    file.write_text(file.read_text("utf-8").replace("uses no other folder", "may use `train`"))
    assert faults(source) == ["spectrum may not use train, which is not below it"]


def built_with(*features):
    line = ["cargo", "tree", "--locked", "--package=mulnet", "--edges=normal", "--prefix=none"]
    line += ["--no-default-features", f"--features={','.join(features)}"]
    tree = subprocess.check_output(line, cwd=ROOT, text=True)
    return {entry.split()[0] for entry in tree.splitlines()}


def test_a_feature_builds_only_what_it_needs():
    fitting = {"mulnet-fit", "mulnet-linalg", "faer", "calamine", "csv", "npyz"}
    exporting = {"mulnet-export", "plotters", "prost"}
    optional = fitting | exporting | {"mulnet-papers"}
    assert "mulnet-runtime" in built_with()
    assert built_with() & optional == set()
    assert built_with("fit") & optional == fitting
    assert built_with("export") & optional == exporting
    assert built_with("papers") & optional == optional

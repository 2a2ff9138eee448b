"""Prints the interface of the installed mulnet: Python names, commands, flags and report keys.

At a release, keep it for `tests/test_released_interface.py`:

    python scripts/interface.py > tests/fixtures/interface-RELEASE.json
"""

import dataclasses
import inspect
import json
import os
import re
import tempfile
import types

import numpy as np

import mulnet
from mulnet._core import run_command

UNIT = {"x": (0, 1)}
SPECIAL_METHODS = {"__call__", "_repr_html_", "_repr_pretty_", "_repr_svg_"}


def is_ours(value):
    return value.__module__.partition(".")[0] == "mulnet"


def arguments(name, function):
    for position, argument in enumerate(inspect.signature(function).parameters.values()):
        if argument.name == "self" or argument.name.startswith("_"):
            continue
        facts = {"kind": argument.kind.name.lower()}
        if argument.kind <= argument.VAR_POSITIONAL:
            facts["position"] = position
        if argument.default is not argument.empty:
            facts["default"] = repr(argument.default)
        elif argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            facts["required"] = True
        yield f"{name}: {argument.name}", facts


def members(name, cls):
    # What scikit-learn's classes inherit in turn changes with its version.
    bases = cls.__mro__[1:] if issubclass(cls, Exception) else cls.__bases__
    yield name, {"is": "class", "bases": [base.__name__ for base in bases]}
    # Users get models and reports from the library, and never construct them.
    is_given = cls in (mulnet.Model, mulnet.Report, mulnet.OutputReport)
    if inspect.isfunction(cls.__init__) and not is_given:
        yield from arguments(name, cls.__init__)
    names = {member for base in filter(is_ours, cls.__mro__) for member in vars(base)}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    for member in sorted(names):
        if member.startswith("_") and member not in SPECIAL_METHODS:
            continue
        value = getattr(cls, member, None)
        if inspect.isfunction(value) and not is_ours(value):
            continue
        yield f"{name}.{member}", {"is": "method" if callable(value) else "attribute"}
        is_native = isinstance(value, types.MethodDescriptorType)
        if inspect.isfunction(value) or is_native:
            yield from arguments(f"{name}.{member}", value)


def python_names(module, unlisted=()):
    for member in [*module.__all__, *unlisted]:
        name, value = f"{module.__name__}.{member}", getattr(module, member)
        if inspect.ismodule(value):
            yield name, {"is": "module"}
            yield from python_names(value)
        elif inspect.isclass(value):
            yield from members(name, value)
        elif callable(value):
            yield name, {"is": "function"}
            yield from arguments(name, value)
        else:
            yield name, {"is": type(value).__name__}


def instance_attributes():
    """Those that a class does not show, since they are set when it is used."""
    x = np.linspace(0, 1, 20)
    instances = [mulnet.Error(""), mulnet.Regressor(method="sparse").fit(x[:, None], x)]
    try:
        mulnet.fit("exp(x)", UNIT, tol=1e-12, precision="f32")
    except mulnet.ToleranceError as miss:
        instances.append(miss)
    for instance in instances:
        for name in vars(instance):
            if not name.startswith("_"):
                yield f"mulnet.{type(instance).__name__}.{name}", {"is": "attribute"}


def printed(*words):
    """What the command writes. It runs in this process, since it is asked hundreds of times."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as file:
        saved = {stream: os.dup(stream) for stream in (1, 2)}
        for stream in saved:
            os.dup2(file.fileno(), stream)
        try:
            run_command(list(words))
        finally:
            for stream, copy in saved.items():
                os.dup2(copy, stream)
                os.close(copy)
        file.seek(0)
        return file.read()


def choices(*words):
    """The refusal of a wrong value lists the right ones."""
    found = re.search(r"choose from (.*)", printed(*words, "?"))
    return {"choices": found[1].split(", ")} if found else {}


def commands(*words):
    name, text = " ".join(words), printed(*words, "-h")
    usage = re.search(r"Usage: (.*)", text)[1]
    yield name, {"is": "command"}
    for position, bracket in enumerate(re.findall(r"(?m)^  ([<\[])[A-Z]+[>\]]", text)):
        required = {"required": True} if bracket == "<" else {}
        yield f"{name}: {position + 1}", required | (choices(*words) if position == 0 else {})
    flags = re.findall(r"(?m)^  (?:(-\w), |    )(--[\w-]+)(?: (<\S+))?(.*)", text)
    for short, flag, value, line in flags:
        facts = {"values": "many" if value.endswith("...") else "one" if value else "none"}
        if short:
            facts["short"] = short
        # A default of several words is prose, which may be reworded.
        if default := re.search(r"\[default: (\S+)\]", line):
            facts["default"] = default[1]
        if f" {flag} " in usage:
            facts["required"] = True
        yield f"{name}: {flag}", facts | (choices(*words, flag) if value else {})
    if listed := re.search(r"(?m)^(?:Commands|Constructions):\n((?:  .*\n)+)", text):
        for command in re.findall(r"(?m)^  (\S+)", listed[1]):
            if command != "help":
                yield from commands(*words, command)


def report_keys():
    reports = {
        "Report.to_dict()": mulnet.fit("x", UNIT).report.to_dict(),
        "--json": json.loads(printed("mulnet", "fit", "x", "--on", "x=0:1", "--json")),
    }
    for name, report in reports.items():
        yield name, {"keys": list(report), "per_output": list(report["per_output"][0])}


if __name__ == "__main__":
    entries = {
        **dict(python_names(mulnet, unlisted=["Regressor"])),
        **dict(instance_attributes()),
        **dict(commands("mulnet")),
        **dict(report_keys()),
    }
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in entries.items())
    print("{\n" + ",\n".join(lines) + "\n}")

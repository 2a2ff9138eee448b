"""Adds the names that the installed gcc and g++ take to the list that a C export refuses.

Run it as `python scripts/c_library.py`. Listed names stay, since they may be another system's.
"""

import re
import subprocess
import textwrap
from pathlib import Path

LIST = Path(__file__).parent.parent / "crates/mulnet-export/src/code/c_library.txt"
C_HEADERS = """assert.h complex.h ctype.h errno.h fenv.h float.h inttypes.h iso646.h limits.h
    locale.h math.h setjmp.h signal.h stdalign.h stdarg.h stdatomic.h stdbool.h stddef.h stdint.h
    stdio.h stdlib.h stdnoreturn.h string.h tgmath.h threads.h time.h uchar.h wchar.h wctype.h"""
CPP_HEADERS = "algorithm cmath complex iostream memory random string vector"
NAME = r"\b[A-Za-z]\w*"


def clashes(compiler, headers, more=()):
    """The names, of those in `headers` and `more`, that a function cannot have beside them."""

    def compile(text, *flags):
        line = [*compiler, *flags, "-"]
        return subprocess.run(line, input=text, capture_output=True, text=True)

    includes = "".join(f"#include <{header}>\n" for header in headers.split())
    macros = set(re.findall(rf"^#define ({NAME})", compile(includes, "-E", "-dM").stdout, re.M))
    names = sorted({*re.findall(NAME, compile(includes, "-E", "-P").stdout), *more} - macros)
    # No function of a library has this type, and each name has a line to itself.
    linkage = 'extern "C" ' if "c++" in compiler else ""
    lines = "".join(f"{linkage}char {name}(float, char, float);\n" for name in names)
    flags = ["-fsyntax-only", "-fno-diagnostics-show-caret"]
    messages = compile(f'{includes}#line 1 "names"\n{lines}', *flags).stderr
    faulty = re.findall(r"^names:(\d+):\d+: (?:error|warning)", messages, re.M)
    return macros | {names[int(line) - 1] for line in faulty}


def builtins():
    path = subprocess.check_output(["gcc", "-print-prog-name=cc1"], text=True).strip()
    found = re.findall(rb"__builtin_([a-z]\w*)\0", Path(path).read_bytes())
    return {name.decode() for name in found}


if __name__ == "__main__":
    names = set(LIST.read_text().split())
    names |= clashes(["gcc", "-x", "c", "-std=gnu2x", "-D_GNU_SOURCE"], C_HEADERS, builtins())
    names |= clashes(["g++", "-x", "c++", "-std=gnu++17"], CPP_HEADERS)
    LIST.write_text(textwrap.fill(" ".join(sorted(names)), 120) + "\n")

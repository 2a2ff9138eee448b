"""Turn a smooth function into a small, fast network of additions and multiplications.

>>> import mulnet
>>> j0 = mulnet.fit("j0(x)", {"x": (0, 100)}, tol=1e-10)
>>> round(j0(2.5), 8)
-0.04838378
"""

from . import build
from ._core import __version__, instruction_set
from ._errors import (
    ArgumentError,
    BudgetError,
    Error,
    FormatError,
    FormulaError,
    FunctionError,
    JournalError,
    OutsideError,
    SingularityError,
    ToleranceError,
    Waiting,
)
from ._fit import fit
from ._model import Model, Plot, load
from ._report import OutputReport, Report
from ._train import train

__all__ = [
    "ArgumentError",
    "BudgetError",
    "Error",
    "FormatError",
    "FormulaError",
    "FunctionError",
    "JournalError",
    "Model",
    "OutputReport",
    "OutsideError",
    "Plot",
    "Report",
    "SingularityError",
    "ToleranceError",
    "Waiting",
    "__version__",
    "build",
    "fit",
    "instruction_set",
    "load",
    "train",
]

# Pickles and tracebacks name a class by its module, which must be the public one to stay valid.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__

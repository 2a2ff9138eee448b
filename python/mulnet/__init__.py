"""Turn a smooth function into a small, fast network of additions and multiplications.

>>> import mulnet
>>> j0 = mulnet.fit("j0(x)", {"x": (0, 100)}, tol=1e-10)
>>> round(j0(2.5), 8)
-0.04838378
"""

from typing import TYPE_CHECKING, Any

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
    UnprovedError,
    Waiting,
)
from ._fit import SpeedWarning, fit
from ._inputs import Choices, Integers
from ._model import Model, Plot, load
from ._report import BorderReport, OutputReport, Report
from ._table import TableWarning, fit_table
from ._train import train

if TYPE_CHECKING:
    from ._regressor import Regressor as Regressor

__all__ = [
    "ArgumentError",
    "BudgetError",
    "BorderReport",
    "Choices",
    "Error",
    "FormatError",
    "FormulaError",
    "FunctionError",
    "Integers",
    "JournalError",
    "Model",
    "OutputReport",
    "OutsideError",
    "Plot",
    "Report",
    "SingularityError",
    "SpeedWarning",
    "TableWarning",
    "ToleranceError",
    "UnprovedError",
    "Waiting",
    "__version__",
    "build",
    "fit",
    "fit_table",
    "instruction_set",
    "load",
    "train",
]

# Pickles and tracebacks name a class by its module, which must be the public one to stay valid.
for _name in __all__:
    if isinstance(globals()[_name], type):
        globals()[_name].__module__ = __name__


def __getattr__(name: str) -> Any:
    # scikit-learn is optional and slow to import, so `Regressor` is loaded on first use.
    if name != "Regressor":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from ._regressor import Regressor

    return Regressor

"""The scikit-learn face of `fit_table`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arguments import Array
from ._errors import ArgumentError
from ._frames import as_cells, as_seconds, by_label, labelled
from ._table import Method, fit_table

try:
    from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "mulnet.Regressor needs scikit-learn 1.6 or later; fit_table does not"
    ) from error

# The fewest rows that `fit_table` takes. scikit-learn words that refusal in its own way.
_MIN_ROWS = 5
_OPTIONS = ("tol", "method", "missing", "field", "seed", "threads")
# The share of a normal distribution that lies within one standard deviation.
_ONE_SIGMA = math.erf(math.sqrt(0.5))


def _in_seconds(X: Any) -> Any:
    """A frame or an array with its dates as seconds, which scikit-learn would refuse."""
    if isinstance(X, np.ndarray) and X.dtype.kind in "mM":
        return as_seconds(X)
    if not hasattr(X, "columns"):
        return X
    seconds = [as_seconds(cells) for _, cells in labelled(X) or []]
    if all(cells is None for cells in seconds):
        return X
    pairs = zip(X.columns, seconds, strict=True)
    return type(X)({name: np.asarray(X[name]) if cells is None else cells for name, cells in pairs})


def _merged(X: Array, y: Array, weights: Any) -> tuple[Array, Array, Array | None]:
    """Equal rows as one with the sum of their weights, as scikit-learn's checks expect."""
    given = np.ones(len(X)) if weights is None else as_cells(weights, "`sample_weight`")
    if given.shape != (len(X),):
        raise ArgumentError(f"`sample_weight` must have the shape ({len(X)},), not {given.shape}")
    if not given.any():
        raise ArgumentError("`sample_weight` must have a weight that is not zero")
    rows = np.column_stack([X, y]).astype(float)
    _, first, groups = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    if len(first) == len(X):
        return X, y, None if weights is None else given
    return X[first], y[first], np.bincount(groups.ravel(), given).astype(float)


class Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """`fit_table` as a scikit-learn estimator, with the same options.

    Points outside the range of the training rows get the value at the nearest point inside. As
    elsewhere in scikit-learn, NaN is refused.

    Attributes:
        model_: The fitted `Model`, to inspect, save or export.
    """

    __module__ = "mulnet"

    def __init__(
        self,
        *,
        tol: float | None = None,
        method: Method | None = None,
        missing: float | Sequence[float] = (),
        field: bool = False,
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.tol = tol
        self.method = method
        self.missing = missing
        self.field = field
        self.seed = seed
        self.threads = threads

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Regressor:
        """Fits the rows of `X` to `y`, which has one target or a column for each.

        A weight of 2 counts as the same row given twice.
        """
        X, y = validate_data(
            self, _in_seconds(X), y, multi_output=True, y_numeric=True, ensure_min_samples=_MIN_ROWS
        )
        if hasattr(y, "toarray"):
            raise ArgumentError("`y` must be dense, not sparse")
        inputs = list(getattr(self, "feature_names_in_", ()))
        outputs = ["f"] if y.ndim == 1 else [f"f{index + 1}" for index in range(y.shape[1])]
        while set(outputs) & set(inputs):
            outputs = [f"{name}_" for name in outputs]
        # A subclass may have other parameters, which `get_params` would list.
        options = {name: getattr(self, name) for name in _OPTIONS}
        self._target_shape = y.shape[1:]
        X, y, options["weights"] = _merged(X, y, sample_weight)
        self.model_ = fit_table(X, y, inputs=inputs or None, outputs=outputs, **options)
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The model's values at the rows of `X`, in the shape that `y` had. Labels count.

        With `return_std`, it also gives the standard deviation of the true function around them.
        """
        check_is_fitted(self)
        names = list(getattr(self, "feature_names_in_", ()))
        if hasattr(X, "columns"):
            X = X[names] if names and sorted(map(str, X.columns)) == sorted(names) else X
        elif names and (columns := by_label(X, names)):
            cells = np.broadcast_arrays(*(as_cells(column, "`X`") for column in columns))
            rows = check_array(np.column_stack([column.ravel() for column in cells]))
            return self._predict(rows, return_std)
        return self._predict(validate_data(self, _in_seconds(X), reset=False), return_std)

    def _predict(self, X: Array, return_std: bool) -> Any:
        shape = (len(X), *self._target_shape)
        values = np.reshape(self.model_.eval(X, outside="clamp", threads=self.threads), shape)
        if not return_std:
            return values
        low, high = self.model_.interval(*X.T, level=_ONE_SIGMA, outside="clamp")
        return values, np.reshape(high - low, shape) / 2

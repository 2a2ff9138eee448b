"""The scikit-learn face of `fit_table`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arguments import Array
from ._errors import ArgumentError
from ._table import Method, fit_table

try:
    from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "mulnet.Regressor needs scikit-learn 1.6 or later; fit_table does not"
    ) from error

# The fewest rows that `fit_table` takes. scikit-learn words that refusal in its own way.
_MIN_ROWS = 5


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
        seed: int = 0,
        threads: int | None = None,
    ) -> None:
        self.tol = tol
        self.method = method
        self.missing = missing
        self.seed = seed
        self.threads = threads

    def fit(self, X: Any, y: Any) -> Regressor:
        """Fits the rows of `X` to `y`, which has one target or a column for each."""
        X, y = validate_data(
            self, X, y, multi_output=True, y_numeric=True, ensure_min_samples=_MIN_ROWS
        )
        if hasattr(y, "toarray"):
            raise ArgumentError("`y` must be dense, not sparse")
        inputs = list(getattr(self, "feature_names_in_", ()))
        outputs = ["f"] if y.ndim == 1 else [f"f{index + 1}" for index in range(y.shape[1])]
        while set(outputs) & set(inputs):
            outputs = [f"{name}_" for name in outputs]
        self.model_ = fit_table(X, y, inputs=inputs or None, outputs=outputs, **self.get_params())
        self._target_shape = y.shape[1:]
        return self

    def predict(self, X: Any) -> Array:
        """The model's values at the rows of `X`, in the shape that `y` had."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False)
        values = self.model_.eval(X, outside="clamp", threads=self.threads)
        return np.reshape(values, (len(X), *self._target_shape))

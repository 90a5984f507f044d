"""Redress for any scikit-learn regressor."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d

from tailwright.analyses.redress.factor import CORRELATIONS, check_bound
from tailwright.errors import DataError
from tailwright.progress import task


class RedressRegressor(MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """Scale a regressor's predictions about their mean, so that |corr(y, residuals)| is held to `bound`.

    The factor comes from out-of-fold predictions: a flexible learner's fit to its own rows says little of
    its residuals in new ones. If those predictions do not follow y, the factor is 1 and `fit` warns.

    Args:
        estimator: Any regressor or pipeline, which receives X as it is given. By default, least squares.
        bound: The largest correlation to allow, which is at least 0 and below 1.
        correlation: "pearson" or "spearman".
        cv: A number of folds, each of which spans the range of y; or a scikit-learn splitter.
        n_jobs: The folds to fit at once.

    Attributes:
        estimator_: The estimator, fitted to all rows.
        factor_: What its centred predictions are multiplied by.
        correlation_before_: corr(y, residuals) without redress, out of fold.
        correlation_after_: The same with redress.
        rmse_before_: The root mean squared error without redress, out of fold.
        rmse_after_: The same with redress.

    Examples:
        >>> table = tw.examples.noisy_predictors()
        >>> regressor = tw.RedressRegressor(bound=0.3).fit(table[["x1", "x2"]], table["y"])
        >>> print(f"{regressor.correlation_after_:.2f}")
        0.30
    """

    def __init__(
        self,
        estimator: Any = None,
        bound: float = 0.3,
        *,
        correlation: str = "pearson",
        cv: Any = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.bound = bound
        self.correlation = correlation
        self.cv = cv
        self.n_jobs = n_jobs

    @task("Redressing")
    def fit(self, X: Any, y: Any, groups: Any = None) -> RedressRegressor:
        """Fit the estimator, and find the factor from its out-of-fold predictions.

        Args:
            X: The predictors, in any form that the estimator takes.
            y: The outcome.
            groups: The rows' groups, for a splitter that keeps related rows together, such as `GroupKFold`.

        Returns:
            This regressor, fitted.
        """
        check_bound(self.bound, self.correlation)
        y = column_or_1d(y, dtype=float, warn=True)
        assert_all_finite(y, input_name="y")
        estimator = clone(self._inner).fit(X, y)
        splitter = self._splitter(estimator, X, y, groups)
        held_out = np.ravel(
            cross_val_predict(self._inner, X, y, groups=groups, cv=splitter, n_jobs=self.n_jobs)
        )
        curve = CORRELATIONS[self.correlation].of(y, held_out)
        if not curve.follows_outcome:
            # An error here would stop a whole grid search for the sake of one poor candidate.
            warnings.warn(
                "R² is zero out of fold: y is constant, or the predictions do not follow it. "
                "They are not redressed, and the bound is not met.",
                stacklevel=2,
            )
        self.estimator_, self.factor_ = estimator, curve.factor_for(self.bound)
        self.intercept_ = 0.0 if self.factor_ == 1 else float(y.mean() - self.factor_ * held_out.mean())
        self.correlation_before_, self.correlation_after_ = curve.at(1), curve.at(self.factor_)
        self.rmse_before_, self.rmse_after_ = (
            float(np.sqrt(np.mean((y - predictions) ** 2)))
            for predictions in (held_out, self.intercept_ + self.factor_ * held_out)
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the outcome, with redress.

        Args:
            X: The predictors, in the form that `fit` was given.

        Returns:
            A prediction for each row.
        """
        check_is_fitted(self)
        return self.intercept_ + self.factor_ * np.ravel(self.estimator_.predict(X))

    def _splitter(self, fitted: Any, X: Any, y: np.ndarray, groups: Any) -> Any:
        if not isinstance(self.cv, int | np.integer):
            return self.cv
        if groups is not None:
            raise DataError("groups need a splitter that keeps them together, such as cv=GroupKFold(5).")
        if self.cv < 2 or len(y) < 2:
            raise DataError(
                f"Out-of-fold predictions need 2 folds and 2 rows: cv={self.cv}, n_samples={len(y)}."
            )
        # Rows are dealt in order of y, and ties in order of their predictions, so the user's order plays no part.
        places = np.argsort(np.lexsort((np.ravel(fitted.predict(X)), y)))
        return PredefinedSplit(places % self.cv)

    @property
    def _inner(self) -> Any:
        return LinearRegression() if self.estimator is None else self.estimator

    @property
    def n_features_in_(self) -> int:
        """The number of predictors that `fit` was given."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of those predictors, if they had any."""
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._inner).input_tags
        tags.regressor_tags.poor_score = True  # redress gives up accuracy on purpose
        return tags

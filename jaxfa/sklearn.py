"""Factor analysis as a scikit-learn transformer. Importing this module needs scikit-learn."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import _check_feature_names_in, check_array, check_is_fitted, validate_data

import jaxfa
from jaxfa import batch
from jaxfa.data.frames import is_sparse

LEAST_UNIQUENESS = 1e-9  # so that components have a likelihood
NUMBERS_AT_ONCE = 2**22


class FactorAnalysis(TransformerMixin, BaseEstimator):
    """`jaxfa.efa`, then `jaxfa.scores`. An incomplete row is scored from the values that it has.

    Args:
        n_components: The number of factors. The default is the one that `jaxfa.retention` recommends, or at least one.
        scores: A method of `jaxfa.scores`.
        random_state: The `seed`. The other parameters are those of `jaxfa.efa`.

    Attributes:
        fit_: The whole fit, to print, plot or resample.
        components_: The loadings, factors x features.
        phi_: The factor correlations.
        noise_variance_: The uniquenesses.

    >>> FactorAnalysis(3).fit_transform(jaxfa.example("holzinger9")).shape
    (301, 3)
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        method: str = "minres",
        rotation: Any = "oblimin",
        oblique: bool | None = None,
        normalize: bool | str | None = None,
        starts: int | None = None,
        correlation: str = "pearson",
        missing: str = "listwise",
        scores: str = "regression",
        random_state: int | None = 0,
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.rotation = rotation
        self.oblique = oblique
        self.normalize = normalize
        self.starts = starts
        self.correlation = correlation
        self.missing = missing
        self.scores = scores
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        values = self._checked(X, reset=True, ensure_min_samples=3, ensure_min_features=2)
        data = values if is_sparse(values) else pd.DataFrame(values, columns=_check_feature_names_in(self))
        reading: dict[str, Any] = {"correlation": self.correlation, "missing": self.missing}
        factors, method, seed = self.n_components, self.method, self.random_state or 0
        if factors is None:
            factors = max(jaxfa.retention(data, rules="kaiser", seed=seed, **reading).recommended, 1)
        if values.shape[1] == 2 and factors == 1 and method != "pca":
            warnings.warn(
                "Two features cannot identify a factor, so this is their first component.", jaxfa.FitWarning, 2
            )
            method = "pca"
        options = {name: getattr(self, name) for name in ("rotation", "oblique", "normalize", "starts")}
        self.fit_ = jaxfa.efa(data, factors, method=method, seed=seed, **options, **reading)
        jaxfa.scores(self.fit_, method=self.scores)  # a method that cannot work fails now
        self.n_components_ = factors
        self.components_, self.phi_, self.noise_variance_ = self.fit_.loadings.T, self.fit_.phi, self.fit_.uniquenesses
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        values = self._checked(X, reset=False)
        found = jaxfa.scores(self.fit_, values, method=self.scores, impute=True).values
        return np.nan_to_num(found)  # a row with no values is at the mean

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The features that the factors predict, in their own units."""
        check_is_fitted(self)
        _, means, deviations = self.fit_.source.scaling
        return check_array(X) @ self.fit_.standardised_loadings.T * deviations + means

    def score(self, X: Any, y: Any = None) -> float:
        """The mean normal log likelihood of the rows, by which `GridSearchCV` can choose the number of factors."""
        check_is_fitted(self)
        values = self._checked(X, reset=False)
        blocks = batch.blocks(np.arange(values.shape[0]), max(NUMBERS_AT_ONCE // values.shape[1], 1))
        dense = (values[block].toarray() if is_sparse(values) else values[block] for block in blocks)
        return float(sum(map(self._log_likelihood, dense)) / values.shape[0])

    def _log_likelihood(self, values: np.ndarray) -> float:
        """Of what each row has, by Woodbury's identity, so that no features x features matrix is formed."""
        fit, (_, means, deviations), present = self.fit_, self.fit_.source.scaling, ~np.isnan(values)
        roots = np.sqrt(np.maximum(fit.uniquenesses / fit.source.variances, LEAST_UNIQUENESS))
        axes = fit.standardised_loadings @ np.linalg.cholesky(fit.phi) / roots[:, None]
        whitened = np.nan_to_num((values - means) / deviations / roots)
        deviance = (present @ np.log(2 * np.pi * (deviations * roots) ** 2)).sum()
        for rows in pd.Series(range(len(values))).groupby([row.tobytes() for row in present]).indices.values():
            own = axes * present[rows[0], :, None]
            information = np.eye(own.shape[1]) + own.T @ own
            factors = np.linalg.solve(information, own.T @ whitened[rows].T).T
            squares = ((whitened[rows] - factors @ own.T) ** 2).sum() + (factors**2).sum()
            deviance += len(rows) * np.linalg.slogdet(information)[1] + squares
        return -deviance / 2

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        _check_feature_names_in(self, input_features)
        return np.array(self.fit_.factors, object)

    def _checked(self, X: Any, **rules: Any) -> Any:
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64, ensure_all_finite="allow-nan", **rules)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

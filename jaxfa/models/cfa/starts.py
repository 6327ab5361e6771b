"""Where the search for a confirmatory model begins, and whether the model can have a single end."""

from collections.abc import Iterator

import numpy as np

from jaxfa.core.discrepancies import Metric
from jaxfa.core.moments import standardised
from jaxfa.core.structure import Implied, Parts
from jaxfa.errors import InputError, listed
from jaxfa.linalg import descending_eigh, inverse_root
from jaxfa.measurement.keying import item_keys
from jaxfa.models.cfa.estimator import Estimator
from jaxfa.models.cfa.specification import Specification
from jaxfa.models.cfa.syntax import Term

SHRINK = 0.85  # so that a start leaves room for the residuals
WEAKEST = 0.1  # starting loading
LARGEST_COMMUNALITY = 0.9  # at the start
SHRINK_CORRELATIONS = 0.8  # from the composites' to the factors'
POOR_MARKER = 0.1  # its correlation with the sum of the other indicators
OTHER_STARTS = 12
SCATTER = 1.2  # the most that those differ from the first, in logarithms
MOST_DOUBLINGS = 40  # of the variances
DEPENDENT = 1e-12  # an eigenvalue of the information with a unit diagonal
INVOLVED = 1e-6  # a parameter's share of the eigenvectors that have those


def better_markers(terms: list[Term], model: Specification, covariances: np.ndarray) -> dict[str, str]:
    """A first indicator that hardly correlates with the keyed sum of the others gives way to the best.

    That changes only the factor's unit, unless the user has said anything about that.
    """
    constrained = {name for term in terms if term.label or term.value for name in (term.lhs, term.rhs)}
    markers = {}
    for factor, names in model.indicators.items():
        if factor in constrained or len(names) < 3 or not set(names) <= set(model.variables):
            continue
        places = [model.variables.index(name) for name in names]
        within = np.asarray(covariances, float)[np.ix_(places, places)]
        keys = item_keys(standardised(within), names)
        sums, own = keys * (within @ keys), within.diagonal()
        rest_variances = np.maximum(sums.sum() - 2 * sums + own, 1e-12 * own)
        with_rest = np.abs(sums - own) / np.sqrt(own * rest_variances)
        unloaded = {term.rhs for term in terms if term.lhs == factor and term.value == 0}
        if with_rest[0] < POOR_MARKER <= with_rest.max() and not unloaded & set(names):
            markers[factor] = names[with_rest.argmax()]
    return markers


def starting_values(model: Specification, observed: Implied) -> np.ndarray:
    """Each factor starts as the first component of its indicators, so that signs and scales are about right."""
    size, names = len(model.variables), {name: place for place, name in enumerate(model.variables + model.factors)}
    correlations, fixed, places = standardised(observed.covariances), model.structure.fixed, model.structure.places
    composites, paths = np.eye(len(names), size), np.zeros((len(names), len(model.factors)))
    deviations = np.append(np.sqrt(observed.covariances.diagonal()), np.ones(len(model.factors)))
    given = np.vstack([fixed.loadings, fixed.higher])
    asked_paths = np.vstack(model.filled(model.table["start"].fillna(0).to_numpy())[:2])
    apart = (places.factor_residuals == 0) & (fixed.factor_residuals == 0)
    for factor in _widest_first(model):
        column, own = names[factor] - size, [names[name] for name in model.indicators[factor]]
        taken = paths[own] * apart[column]  # as a bifactor model's general factor has
        block = composites[own] @ correlations @ composites[own].T - taken @ taken.T
        loadings = _first_factor(block)
        marker = np.argmax(given[own, column] != 0)
        marker_value, direction = given[own[marker], column], asked_paths[own, column] @ loadings
        loadings *= np.sign(loadings[marker] * marker_value or direction or loadings[marker])
        paths[own, column], composite = loadings, loadings @ composites[own]
        composites[size + column] = composite / np.sqrt(max(composite @ correlations @ composite, 1e-6))
        if marker_value:
            deviations[size + column] = loadings[marker] * deviations[own[marker]] / marker_value
        elif (variance := fixed.factor_residuals[column, column]) > 0:
            deviations[size + column] = np.sqrt(variance)
    paths /= np.sqrt(np.maximum((paths**2).sum(axis=1, keepdims=True) / LARGEST_COMMUNALITY, 1))
    left = np.diag(1 - (paths**2).sum(axis=1))
    among_factors = (composites @ correlations @ composites.T)[size:, size:]
    left[size:, size:] += SHRINK_CORRELATIONS * among_factors * _top_pairs(paths[size:])
    paths, left = paths * deviations[:, None] / deviations[size:], left * deviations * deviations[:, None]
    means = np.zeros(size) if observed.means is None else observed.means
    parts = Parts(
        paths[:size], paths[size:], left[size:, size:], left[:size, :size], means[:, None], fixed.factor_intercepts
    )
    asked = model.table.groupby("free")["start"].mean().drop(0, errors="ignore").to_numpy()
    return _definite(model, np.where(np.isnan(asked), model.free_means(model.read(parts)), asked))


def scattered(model: Specification, start: np.ndarray) -> Iterator[np.ndarray]:
    """Other starts, with the loadings and the variances each larger or smaller at random."""
    random = np.random.default_rng(0)
    varied = model.free_among(model.table["op"] != "~1")
    for _ in range(OTHER_STARTS):
        yield _definite(model, start * np.exp(varied * random.uniform(-SCATTER, SCATTER, len(start))))


def _first_factor(correlations: np.ndarray) -> np.ndarray:
    """Rough loadings, none near zero, with each variable's largest correlation for its communality."""
    if len(correlations) == 1:
        return np.ones(1)
    others = correlations - np.diag(correlations.diagonal())
    values, vectors = descending_eigh(others + np.diag(np.maximum(np.abs(others).max(axis=1), WEAKEST)))
    loadings = SHRINK * vectors[:, 0] * np.sqrt(values[0])
    return np.where(loadings < 0, -1, 1) * np.maximum(np.abs(loadings), WEAKEST)


def _widest_first(model: Specification) -> list[str]:
    first_order = [name for name, own in model.indicators.items() if not set(own) & set(model.factors)]
    first_order.sort(key=lambda name: -len(model.indicators[name]))
    return list(dict.fromkeys([*first_order, *model.indicators]))


def _top_pairs(higher: np.ndarray) -> np.ndarray:
    top = ~higher.any(axis=1)
    return np.outer(top, top) & ~np.eye(len(top), dtype=bool)


def _definite(model: Specification, free: np.ndarray) -> np.ndarray:
    """Values that the user fixed may not fit with these. Larger variances make room for them."""
    table, structure = model.table, model.structure
    variances = model.free_among((table["op"] == "~~") & (table["lhs"] == table["rhs"]))
    for growth in 2.0 ** np.arange(MOST_DOUBLINGS):
        trial = np.where(variances, growth * free, free)
        if model.ordinal or np.isfinite(inverse_root(structure.implied(structure.parts(trial)).covariances)).all():
            return trial
    raise InputError("With the values that the model fixes, it implies no valid covariance matrix. Free some of them.")


def check_identified(model: Specification, estimator: Estimator, start: np.ndarray, metric: Metric) -> None:
    """At values with no coincidence among them, dependent parameters are so everywhere."""
    moments = len(estimator.structure.stacked(estimator.implied(start)))
    if model.free > 2 * moments + 100:
        raise InputError(f"The model is not identified: it has {model.free:,} free parameters for {moments:,} moments.")
    lengths = np.linalg.norm(metric(estimator.jacobian(start)), axis=1)
    jitter = np.random.default_rng(0).uniform(0.1, 0.4, len(start)) / np.where(lengths > 0, lengths, 1)
    if involved := dependent_parameters(model, metric(estimator.jacobian(start + jitter))):
        counts = f" It has {model.free} free parameters for {moments} moments." if model.free > moments else ""
        raise InputError(
            f"The model is not identified: {listed(involved)} can change together and leave its fit as it is.{counts} "
            "Fix one of them, make some equal, or give a factor more indicators."
        )


def dependent_parameters(model: Specification, jacobian: np.ndarray) -> list[str]:
    scaled = jacobian / np.maximum(np.linalg.norm(jacobian, axis=1, keepdims=True), 1e-300)
    values, vectors = np.linalg.eigh(scaled @ scaled.T)
    return model.names((vectors[:, values < DEPENDENT] ** 2).sum(axis=1) > INVOLVED)

"""Simulation-based calibration of the posterior (Talts, Betancourt, Simpson, Vehtari and Gelman, 2018).

Parameters are drawn from the prior, and data from them. If the sampler is right, the rank of any function of the true
parameters among its posterior draws is uniform. JAXFA_CALIBRATION_SETS is the number of data sets for each model.
"""

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

import jaxfa
from benchmarks.bench import Bench, header, row
from jaxfa.inference.posterior.result import Posterior

SETS, ROWS, DRAWS, KEPT = 100, 200, 2000, 100
LEVEL = 0.01  # of the test that all of a model's ranks are uniform
OWN = np.kron(np.eye(2), np.ones((4, 1))) > 0  # each variable's factor
NAMES = list("abcdefgh")
DEFAULT = jaxfa.Priors(standardised=False)
SMALL = jaxfa.Priors(cross_loadings=0.1, standardised=False)
FIRM = jaxfa.Priors(variances=(5, 3), standardised=False)  # a marker needs a factor that has some variance


class Truth(NamedTuple):
    """Or a stack of draws."""

    loadings: np.ndarray
    factor_covariances: np.ndarray
    residuals: np.ndarray

    @property
    def covariances(self) -> np.ndarray:
        return self.loadings @ self.factor_covariances @ self.loadings.mT + self.residuals


def variances(random: np.random.Generator, priors: jaxfa.Priors, count: int) -> np.ndarray:
    return priors.variances[1] / random.gamma(priors.variances[0], size=count)


def covarying(random: np.random.Generator, variances: np.ndarray, pair: tuple[int, int]) -> np.ndarray:
    """With a uniform correlation between one pair."""
    matrix = np.diag(variances)
    matrix[pair] = matrix[pair[::-1]] = random.uniform(-1, 1) * np.sqrt(variances[list(pair)].prod())
    return matrix


def rows_from(random: np.random.Generator, truth: Truth) -> pd.DataFrame:
    return pd.DataFrame(random.multivariate_normal(np.zeros(len(NAMES)), truth.covariances, ROWS), columns=NAMES)


def sampled(fit: Any, priors: jaxfa.Priors, random: np.random.Generator) -> Posterior:
    return jaxfa.posterior(fit, DRAWS, priors=priors, seed=int(random.integers(2**31)), progress=False)


def turned(loadings: np.ndarray, estimate: np.ndarray) -> np.ndarray:
    """By the signed permutation that brings them nearest to the estimate."""
    overlap = loadings.T @ estimate
    cells, move = scipy.optimize.linear_sum_assignment(-np.abs(overlap)), np.zeros_like(overlap)
    move[cells] = np.sign(overlap[cells])
    return loadings @ move


def exploratory(random: np.random.Generator) -> tuple[Posterior, list[np.ndarray], list[np.ndarray]]:
    """Each model gives its posterior, some quantities of the truth, and the same of the draws."""
    truth = Truth(random.normal(size=OWN.shape), np.eye(2), np.diag(variances(random, DEFAULT, len(NAMES))))
    fit = jaxfa.efa(rows_from(random, truth), 2, correlation="covariance", rotation="varimax")
    posterior = sampled(fit, DEFAULT, random)
    rotated = turned(jaxfa.rotate(truth.loadings, "varimax").loadings, fit.loadings)
    return posterior, [rotated, truth.residuals.diagonal()], [posterior.draws.loadings, posterior.draws.uniquenesses]


def with_cross_loadings(random: np.random.Generator) -> tuple[Posterior, list[np.ndarray], list[np.ndarray]]:
    """A factor's sign is arbitrary, so the quantities are squares and products that have none."""
    loadings, phi = random.normal(0, np.where(OWN, 1, SMALL.cross_loadings)), covarying(random, np.ones(2), (0, 1))
    truth = Truth(loadings, phi, np.diag(variances(random, SMALL, len(NAMES))))
    fit = jaxfa.cfa("one =~ a + b + c + d; two =~ e + f + g + h", rows_from(random, truth), std_lv=True)
    draws = (posterior := sampled(fit, SMALL, random)).draws
    return (
        posterior,
        [loadings**2, loadings[0, 0] * phi[0, 1] * loadings[-1, 1], truth.residuals.diagonal()],
        [
            draws.loadings**2,
            draws.loadings[:, 0, 0] * draws.phi[:, 0, 1] * draws.loadings[:, -1, 1],
            draws.uniquenesses,
        ],
    )


def with_markers(random: np.random.Generator) -> tuple[Posterior, list[np.ndarray], list[np.ndarray]]:
    """It has a residual covariance, and intercepts. Their prior is flat, so any true values will do."""
    loadings = random.normal(size=OWN.shape) * OWN
    loadings[[0, 4], [0, 1]] = 1
    among, residuals = (
        covarying(random, variances(random, FIRM, count), pair) for count, pair in [(2, (0, 1)), (8, (1, 5))]
    )
    model = "one =~ 1*a + b + c + d; two =~ 1*e + f + g + h; b ~~ f"
    fit = jaxfa.cfa(model, rows_from(random, Truth(loadings, among, residuals)), meanstructure=True)
    factors = ["one", "two"]
    tables = {
        "=~": pd.DataFrame(loadings.T, factors, NAMES),
        "~~": pd.DataFrame(scipy.linalg.block_diag(residuals, among), *[NAMES + factors] * 2),
    }
    free = fit.specifications.columns.free > 0
    true = np.array([tables[op].loc[lhs, rhs] if op in tables else 0 for lhs, op, rhs in fit.labels.parameters])
    posterior = sampled(fit, FIRM, random)
    return posterior, [true[free]], [posterior.draws.estimates[:, free]]


MODELS = {
    "Exploratory, varimax": exploratory,
    "Confirmatory, small cross-loadings": with_cross_loadings,
    "Confirmatory, markers and means": with_markers,
}


def ranks(model: Any, sets: int) -> Iterator[tuple[np.ndarray, bool]]:
    """As shares, spread evenly over their ties; and whether the chains mixed. A set that has no fit is left out."""
    for number in range(sets):
        try:
            posterior, truths, draws = model(random := np.random.default_rng(number))
        except jaxfa.InputError:
            continue
        thinned = np.hstack([own.reshape(DRAWS, -1)[:: DRAWS // KEPT] for own in draws])
        below = (thinned < np.concatenate(truths, axis=None)).sum(axis=0)
        yield (below + random.random(len(below))) / (KEPT + 1), posterior.converged


def calibration(bench: Bench) -> None:
    sets = int(os.environ.get("JAXFA_CALIBRATION_SETS", SETS))
    columns = "Sets fitted", "Mixed", "Quantities", "In 50% limits", "In 90% limits", "Least p, by Bonferroni"
    header(f"Calibration of the posterior, on {sets} data sets of {ROWS} rows from the prior", "Model", *columns)
    for name, model in MODELS.items():
        shares, mixed = map(np.array, zip(*ranks(model, sets), strict=True))
        # The distance from the middle shows a wrong width, to which the plain test is all but blind.
        both = np.hstack([shares, distances := np.abs(2 * shares - 1)])
        least = min(scipy.stats.kstest(both, "uniform").pvalue.min() * both.shape[1], 1)
        covered = (f"{(distances < level).mean():.1%}" for level in (0.5, 0.9))
        row(name, len(shares), mixed.sum(), shares.shape[1], *covered, f"{least:.3f}")
        bench.missed += [f"calibration: {name}"] * bool(least < LEVEL)

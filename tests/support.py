"""Data and comparisons that the tests share."""

import json
import warnings
from contextlib import contextmanager
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

import jaxfa

R = json.loads((Path(__file__).parent / "reference" / "values.json").read_text())
LAVAAN = json.loads((Path(__file__).parent / "reference" / "cfa.json").read_text())
VALIDATION = json.loads((Path(__file__).parent / "reference" / "validation.json").read_text())
THREE = LAVAAN["cases"]["ml"]["model"]
NINE = jaxfa.example("holzinger9")
ALL24 = jaxfa.example("holzinger24")

# Unequal factors with unequal correlations, so that sorting really moves them.
PATTERN = np.kron(np.diag([0.5, 0.85, 0.7]), [[1], [0.9], [0.8]])
PHI = np.array([[1, 0.1, 0.3], [0.1, 1, -0.5], [0.3, -0.5, 1]])

CUTS = [[4, 5, 6], [6], [1, 2, 3, 4], [2, 4], [3.5], [1, 2, 3], [3.5, 4.5], [4.5, 5.5, 6.5], [6]]
ITEMS = NINE.apply(lambda column: np.digitize(column, CUTS[int(column.name[1]) - 1]))
BOTH = ITEMS.iloc[:, :4].join(NINE.iloc[:, 4:])


def holed(frame):
    """With gaps in a twelfth of the cells, by the same rule as in reference/make.R."""
    row, column = np.indices(frame.shape) + 1
    return frame.mask((row * (2 * column + 1) + column**2) % 23 < 2)


def implied(pattern, phi=None):
    matrix = pattern @ (np.eye(pattern.shape[1]) if phi is None else phi) @ pattern.T
    np.fill_diagonal(matrix, 1)
    return matrix


def draw(matrix, rows, seed=0):
    return np.random.default_rng(seed).multivariate_normal(np.zeros(len(matrix)), matrix, rows, method="cholesky")


def exact_sample(matrix, rows, names=None):
    """Rows whose covariances, dividing by n, are exactly the matrix."""
    noise = draw(np.eye(len(matrix)), rows)
    white = np.linalg.qr(noise - noise.mean(axis=0))[0] * rows**0.5
    return pd.DataFrame(white @ np.linalg.cholesky(matrix).T, columns=names)


def answers(factors, pattern, seed, phi=None):
    """Continuous responses of the same people, afresh for each seed."""
    unique = 1 - (pattern @ (np.eye(pattern.shape[1]) if phi is None else phi) * pattern).sum(axis=1)
    responses = (
        factors @ pattern.T + np.random.default_rng(seed).normal(size=(len(factors), len(pattern))) * unique**0.5
    )
    return pd.DataFrame(responses).add_prefix("y")


def skewed_binary(factor, seed):
    return (answers(factor, np.full((5, 1), 0.7), seed) > 1) * 1


def matching(loadings, reference):
    """The signed permutation that takes `loadings` closest to `reference`."""
    overlap = np.asarray(loadings).T @ np.asarray(reference)
    cells = linear_sum_assignment(-np.abs(overlap))
    move = np.zeros_like(overlap)
    move[cells] = np.sign(overlap[cells])
    return move


def assert_close(found, expected, atol=1e-6):
    np.testing.assert_allclose(found, expected, atol=atol, rtol=0, equal_nan=False)


def assert_same_factors(result, loadings, phi=None, atol=1e-6):
    move = matching(result.loadings, loadings)
    assert_close(result.loadings @ move, loadings, atol)
    if phi is not None:
        assert_close(move.T @ result.phi @ move, phi, atol)


def quietly(function, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", jaxfa.FitWarning)
        return function(*args, **options)


# Nine names that some format would take for markup, a formula or mathematics.
HOSTILE = [
    "<script>document.title='run'</script>",
    "=1+1",
    "a|b & *c* _d_",
    r"$\input{x}$ 5% #1",
    "[link](http://example.org)",
    '"><img src=x onerror=alert(1)>',
    "@SUM(A1); =2",
    "-`x` ~~y~~ ^z",
    "幸福 é",
]


@contextmanager
def compilations():
    """A list that gains an entry for each program that is compiled."""
    compiled = []

    def note(event, _, **details):
        compiled.extend([details] * ("backend_compile" in event))

    jax.monitoring.register_event_duration_secs_listener(note)
    try:
        yield compiled
    finally:
        jax.monitoring.unregister_event_duration_listener(note)

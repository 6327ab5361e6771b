"""Learning what we need about a user's own criterion by running it."""

import hashlib
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxfa import batch
from jaxfa.criteria import Criterion, Symmetry
from jaxfa.criteria._custom import UserFunction
from jaxfa.errors import InputError

# A penalty may act only on large loadings or only on small ones, so the trials span both.
SIZES = (0.03, 0.3, 1, 1, 3, 3, 30)


def probed(criterion: Criterion, shape: tuple[int, int], layout: batch.Layout) -> Criterion:
    """Check a user's function, and find which swaps and sign changes leave its value as it is."""
    if not isinstance(criterion.function, UserFunction):
        return criterion
    random, factors = np.random.default_rng(0), shape[1]
    loadings = random.uniform(-1, 1, shape) / factors**0.5
    program = _program(criterion, loadings, layout)
    fingerprint = hashlib.sha256(program.encode()).hexdigest()
    function = replace(criterion.function, fingerprint=fingerprint, calls_lapack="lapack" in program)
    criterion = replace(criterion, function=function)

    skew = np.eye(factors) + random.uniform(-0.3, 0.3, (factors, factors)) / factors**0.5
    skew /= np.linalg.norm(skew, axis=0)
    left, right = np.triu_indices(factors, 1)
    orders = np.tile(np.arange(factors), (1 + factors + len(left), 1))
    swaps = np.arange(len(left)) + 1 + factors
    orders[swaps, left], orders[swaps, right] = right, left
    signs = np.ones(orders.shape)
    signs[1 : 1 + factors] -= 2 * np.eye(factors)
    same = np.ones(len(orders), bool)
    for attempt, size in enumerate((0, *SIZES)):
        point = loadings if attempt == 0 else random.uniform(-size, size, shape)
        values: Any = batch.apply(_moved_value, (orders, signs), (criterion, point, skew.T @ skew), layout)
        if attempt == 0 and not np.isfinite(values).all():
            raise InputError(
                f"The criterion {criterion.name} returned NaN or infinity. "
                "Check it for logs, roots or divisions of values that can be zero or negative."
            )
        same &= np.isclose(values, values[0], rtol=1000 * np.finfo(values.dtype).eps, atol=0, equal_nan=True)
    groups = np.arange(factors)
    np.minimum.at(groups, right[same[swaps]], left[same[swaps]])
    return replace(criterion, symmetry=Symmetry(groups, same[1 : 1 + factors], complete=bool(same.all())))


def _moved_value(order: Array, signs: Array, criterion: Criterion, loadings: Array, phi: Array) -> Array:
    return criterion(loadings[:, order] * signs, phi[order][:, order] * signs * signs[:, None])


def _program(criterion: Criterion, loadings: np.ndarray, layout: batch.Layout) -> str:
    """The text of what the function computes now, including any variables that it reads from outside."""

    def value(loadings: Array, phi: Array, parameters: dict[str, Any]) -> Array:
        result = replace(criterion, parameters=parameters)(loadings, phi)
        if result.shape:
            raise InputError(f"A criterion must return one number, not shape {result.shape}. Sum it.")
        return result

    arguments = (loadings, np.eye(loadings.shape[1]), criterion.parameters)
    try:
        with layout.precision():
            program = jax.jit(jax.value_and_grad(value, argnums=(0, 1))).trace(*arguments)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise InputError(
            f"JAX cannot trace the criterion {criterion.name} ({type(error).__name__}). Use jax.numpy in "
            "place of numpy or math, and jax.numpy.where in place of `if` or a boolean index."
        ) from error
    except InputError:
        raise
    except (TypeError, ValueError, IndexError) as error:
        size = " x ".join(map(str, loadings.shape))
        raise InputError(f"The criterion {criterion.name} failed on {size} loadings: {error}") from error
    return program.lower(lowering_platforms=("cpu",)).as_text()

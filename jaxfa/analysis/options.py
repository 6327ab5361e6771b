"""Checking the options that `efa` and `rotate` share."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxfa import batch
from jaxfa.core import Limits
from jaxfa.core.descent import default_tolerance
from jaxfa.criteria import Criterion
from jaxfa.criteria.names import CriterionLike, resolve
from jaxfa.errors import InputError, choice, flag, listed, number_between, random_seed, whole_number
from jaxfa.fitting.probe import probed
from jaxfa.fitting.rotator import Rotator
from jaxfa.limits import MOST_STARTS


def precision(dtype: Any) -> str:
    if dtype is None:
        return "float32" if jax.default_backend() == "tpu" else "float64"
    return choice("dtype", getattr(dtype, "__name__", str(dtype)), ("float64", "float32"))


def is_spss(preset: str | None) -> bool:
    return preset is not None and choice("preset", preset, ("spss",)) == "spss"


def solver_limits(tolerance: float | None, max_iterations: int, dtype: str) -> Limits:
    return Limits(
        default_tolerance(dtype) if tolerance is None else number_between("tolerance", tolerance, 0, 1),
        whole_number("max_iterations", max_iterations, 1, 10**8),
    )


def make_rotator(
    rotation: CriterionLike | None,
    variables: tuple[str, ...] | None,
    shape: tuple[int, int],
    *,
    oblique: bool | None,
    normalize: bool | None,
    starts: int | None,
    seed: int,
    preset: str | None,
    limits: Limits,
    layout: batch.Layout,
) -> Rotator:
    """`variables` are the names to match a labelled target to, if the user gave any."""
    seed, spss = random_seed(seed), is_spss(preset)
    if rotation is None or (isinstance(rotation, str) and rotation.lower() == "none"):
        for name, value in {"oblique": oblique, "normalize": normalize, "starts": starts}.items():
            if value is not None:
                raise InputError(f"{name} does not apply without a rotation. Leave it out, or choose a rotation.")
        return Rotator(None, False, False, 1, seed, limits, layout)
    criterion = probed(_for_variables(resolve(rotation), variables, shape), shape, layout)
    oblique = criterion.is_oblique(oblique)
    normalize = flag("normalize", normalize, spss or criterion.normalize)
    starts = criterion.starts if starts is None else whole_number("starts", starts, 1, MOST_STARTS)
    return Rotator(criterion, oblique, normalize, starts, seed, limits, layout)


def _for_variables(criterion: Criterion, variables: tuple[str, ...] | None, shape: tuple[int, int]) -> Criterion:
    """Check a target's shape, and put its rows in the order of the variables."""
    if not criterion.by_cell:
        return criterion
    rows: Any = slice(None)
    if criterion.variables and variables:
        if absent := [name for name in variables if name not in criterion.variables]:
            raise InputError(f"The target has no row for {listed(absent)}. Label its rows as the variables are.")
        rows = np.array([criterion.variables.index(name) for name in variables])
    parameters = {name: cells[rows] for name, cells in criterion.parameters.items()}
    if (found := parameters["cells"].shape) != shape:
        raise InputError(
            f"The target is {found[0]} x {found[1]}, but there are {shape[0]} variables and {shape[1]} factors."
        )
    return replace(criterion, parameters=parameters, variables=variables)

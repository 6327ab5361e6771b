"""Checking the options of extraction and rotation, which many functions share."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from jaxfa.core import Limits
from jaxfa.core.descent import default_tolerance
from jaxfa.core.extraction import SEARCHED
from jaxfa.core.weighting import Weighting
from jaxfa.criteria import Criterion
from jaxfa.criteria.names import CriterionLike, resolve
from jaxfa.display.cells import counted
from jaxfa.errors import InputError, choice, known_options, listed, number_between, random_seed, whole_number
from jaxfa.limits import MOST_STARTS
from jaxfa.matrices.estimation import precision
from jaxfa.models.efa.extractor import Extractor
from jaxfa.models.efa.probe import probed
from jaxfa.models.efa.rotator import Rotator

EXTRACTION_STARTS, STARTS_TIMES_VARIABLES = (8, 16), 800  # they fall from 16 at 50 variables to 8 at 100


class RotationOptions(TypedDict, total=False):
    """`jaxfa.efa` describes them."""

    oblique: bool | None
    normalize: bool | str | None
    starts: int | None
    seed: int
    optimizer: Any
    preset: str | None
    tolerance: float | None
    max_iterations: int
    dtype: Any
    device: Any


def is_spss(preset: str | None) -> bool:
    return preset is not None and choice("preset", preset, ("spss",)) == "spss"


def is_unrotated(rotation: CriterionLike | None) -> bool:
    return rotation is None or (isinstance(rotation, str) and rotation.lower() == "none")


def _solver_settings(options: RotationOptions) -> tuple[int, Limits, str]:
    known_options(options, RotationOptions)
    dtype, tolerance = precision(options.get("dtype")), options.get("tolerance")
    limits = Limits(
        default_tolerance(dtype) if tolerance is None else number_between("tolerance", tolerance, 0, 1),
        whole_number("max_iterations", options.get("max_iterations", Limits().max_iterations), 1, 10**8),
    )
    return random_seed(options.get("seed", 0)), limits, dtype


def make_rotator(
    rotation: CriterionLike | None, variables: tuple[str, ...] | None, shape: tuple[int, int], options: RotationOptions
) -> Rotator:
    """`variables` are the names to match a labelled target to, if the user gave any."""
    (seed, limits, dtype), spss = _solver_settings(options), is_spss(options.get("preset"))
    layout = Rotator.layout_for(*shape, dtype)
    if rotation is None or is_unrotated(rotation):
        for name in ("oblique", "normalize", "starts", "optimizer"):
            if options.get(name) is not None:
                raise InputError(f"{name} does not apply without a rotation. Leave it out, or choose a rotation.")
        return Rotator(
            criterion=None, oblique=False, weighting=Weighting(False), starts=1, seed=seed, limits=limits, layout=layout
        )
    criterion = resolve(rotation).with_each_term(lambda term: probed(_fitted(term, variables, shape), shape, layout))
    if any(getattr(term.function, "calls_lapack", False) for _, term in criterion.terms):
        layout = layout.for_lapack()
    oblique = criterion.is_oblique(options.get("oblique"))
    if not oblique and any(term.target_of == "phi" for _, term in criterion.terms):
        raise InputError("A target for Phi does not apply to an orthogonal rotation.")
    starts, optimizer = options.get("starts"), options.get("optimizer")
    if optimizer is not None and not hasattr(optimizer, "update"):
        raise InputError(f"optimizer takes an optax optimiser, such as optax.lbfgs(), not {optimizer!r}.")
    return Rotator(
        criterion=criterion,
        oblique=oblique,
        weighting=Weighting.of(options.get("normalize"), spss or criterion.normalize),
        starts=criterion.starts if starts is None else whole_number("starts", starts, 1, MOST_STARTS),
        seed=seed,
        limits=limits,
        layout=layout,
        optimizer=optimizer,
    )


def _fitted(criterion: Criterion, variables: tuple[str, ...] | None, shape: tuple[int, int]) -> Criterion:
    """Check a target's shape, and put its rows in the order of the variables."""
    if criterion.target_of is None:
        return criterion
    rows: Any = slice(None)
    if criterion.variables and variables:
        if absent := [name for name in variables if name not in criterion.variables]:
            raise InputError(f"The target has no row for {listed(absent)}. Label its rows as the variables are.")
        rows = np.array([criterion.variables.index(name) for name in variables])
    parameters = {name: cells[rows] for name, cells in criterion.parameters.items()}
    expected = (shape[1], shape[1]) if criterion.target_of == "phi" else shape
    if (found := parameters["cells"].shape) != expected:
        raise InputError(
            f"The target is {found[0]} x {found[1]}, but there are {shape[0]} variables and {shape[1]} factors."
        )
    return replace(criterion, parameters=parameters, variables=variables if criterion.target_of == "loadings" else None)


def name_ranks(variables: Sequence[str]) -> np.ndarray:
    return np.argsort(np.argsort(variables))


def make_extractor(
    method: str, variables: Sequence[str], factors: int, starts: int | None, options: RotationOptions
) -> Extractor:
    solver = {"uls": "minres", "paf": "spss-paf" if is_spss(options.get("preset")) else "minres"}.get(method, method)
    seed, limits, dtype = _solver_settings(options)
    layout = Extractor.layout_for(len(variables), factors, dtype)
    starts, ranks = _extraction_starts(starts, len(variables), solver), name_ranks(variables)
    return Extractor(
        method=solver, factors=factors, starts=starts, seed=seed, ranks=ranks, limits=limits, layout=layout
    )


def most_factors(variables: int) -> int:
    """Ledermann's bound: the most that leave no negative degrees of freedom."""
    return next(k for k in reversed(range(variables)) if (variables - k) ** 2 >= variables + k)


def checked_factors(factors: Any, variables: int, method: str) -> int:
    factors = whole_number("factors", factors, 1)
    if method == "pca":
        if factors > variables:
            raise InputError(f"{variables} variables have at most {variables} components, not {factors}.")
        return factors
    most = most_factors(variables)
    if most == 0:
        raise InputError("Two variables cannot identify a factor. Use three or more, or the method 'pca'.")
    if factors > most:
        raise InputError(
            f"{variables} variables can identify at most {counted(most, 'factor')}, not {factors}. "
            "Use fewer factors, more variables, or the method 'pca'."
        )
    return factors


def _extraction_starts(given: int | None, variables: int, solver: str) -> int:
    if solver not in SEARCHED:
        if given is not None:
            raise InputError("extraction_starts does not apply: this method has only one solution.")
        return 1
    if given is None:
        return int(np.clip(STARTS_TIMES_VARIABLES // variables, *EXTRACTION_STARTS))
    return whole_number("extraction_starts", given, 1, 1000)

"""Weighting the rows of the loadings before a criterion sees them."""

from dataclasses import dataclass, field
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfa.errors import InputError, flag
from jaxfa.linalg import epsilon, row_dots

CURETON_MULAIK = "cureton-mulaik"
LEAST_WEIGHT = 0.001
SQUARINGS = 24  # enough to single out an eigenvalue that leads by one part in a million


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Weighting:
    unit_rows: bool  # Kaiser normalisation
    by_angle: bool = field(default=False, metadata={"static": True})  # Cureton and Mulaik's weights on top of it

    @classmethod
    def of(cls, normalize: bool | str | None, default: bool = False) -> Self:
        if isinstance(normalize, str):
            if normalize.lower() != CURETON_MULAIK:
                raise InputError(f"normalize must be True or False, or {CURETON_MULAIK!r}, not {normalize!r}.")
            return cls(True, by_angle=True)
        return cls(flag("normalize", normalize, default))

    @property
    def option(self) -> bool | str:
        return CURETON_MULAIK if self.by_angle else self.unit_rows

    def __call__(self, unrotated: Array) -> Array:
        weighted = unrotated / jnp.where(self.unit_rows, row_lengths(unrotated), 1)
        if not self.by_angle or unrotated.shape[1] == 1:
            return weighted
        return weighted * _by_angle(jnp.abs(weighted @ _first_axis(unrotated)), unrotated.shape[1])


def row_lengths(loadings: Array) -> Array:
    """Kaiser's divisors. A row that is zero, but for the solver's error, is left as it is."""
    squares = row_dots(loadings, loadings)
    longest = jnp.where(squares.max() > 0, squares.max(), 1)
    return jnp.sqrt(jnp.where(squares > epsilon(loadings) ** 0.8 * longest, squares, longest))


def _by_angle(cosines: Array, factors: int) -> Array:
    """Most weight goes to rows at the angle from the first axis where pure ones would lie, and least to 0 and 90."""
    pure, angles = float(np.arccos(factors**-0.5)), jnp.arccos(jnp.minimum(cosines, 1 - epsilon(cosines)))
    away = (pure - angles) / jnp.where(angles < pure, pure, np.pi / 2 - pure)
    return jnp.cos(away * np.pi / 2) ** 2 + LEAST_WEIGHT


def _first_axis(loadings: Array) -> Array:
    """The first principal axis, as a column, by repeated squaring: a solver's program may not call LAPACK."""

    def squared(_: int, power: Array) -> Array:
        power = power / jnp.abs(power).max()
        return power @ power

    power = lax.fori_loop(0, SQUARINGS, squared, loadings.T @ loadings)
    column = power @ (jnp.arange(len(power)) == power.diagonal().argmax())[:, None].astype(power.dtype)
    return column * lax.rsqrt((column**2).sum())

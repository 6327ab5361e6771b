"""The priors that a user can set."""

from collections.abc import Mapping
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfa.errors import InputError, flag, known_options, number_between

NARROWEST, WIDEST = 1e-5, 1e5  # of any number in a prior; beyond these its square is lost in rounding


@dataclass(frozen=True, kw_only=True)
class Priors:
    """Independent priors for `posterior`. The defaults are weak.

    In a confirmatory model the correlation behind each covariance is uniform, and intercepts and means are flat.

    Args:
        loadings: The standard deviation of the normal prior, centred on 0, of each free loading and regression.
        variances: The shape and the scale of the inverse gamma prior of each free variance.
        cross_loadings: For a confirmatory model, frees every loading that the model leaves out, under a normal prior
            with this standard deviation. The customary variance of 0.01 is `cross_loadings=0.1`.
        standardised: Whether the priors are for standardised variables. If not, they are in the units of the fit.
    """

    loadings: float = 1.0
    variances: tuple[float, float] = (1.0, 0.1)
    cross_loadings: float | None = None
    standardised: bool = True

    def __post_init__(self) -> None:
        if np.shape(np.array(self.variances, object)) != (2,):
            raise InputError(f"variances takes a shape and a scale, such as (1, 0.1), not {self.variances!r}.")
        vars(self).update(
            loadings=_positive("loadings", self.loadings),
            variances=tuple(_positive("variances", number) for number in self.variances),
            cross_loadings=None if self.cross_loadings is None else _positive("cross_loadings", self.cross_loadings),
            standardised=flag("standardised", self.standardised, True),
        )

    @staticmethod
    def of(given: object) -> Priors:
        if isinstance(given, Mapping):
            known_options(given, Priors)
            return Priors(**given)
        if given is not None and not isinstance(given, Priors):
            raise InputError(f"priors takes a jaxfa.Priors, such as jaxfa.Priors(loadings=0.5), not {given!r}.")
        return given or Priors()

    def stated(self, *more: str) -> str:
        """In words, with any `more` that a family adds."""
        parts = [f"loadings normal(0, sd {self.loadings:g})"]
        if self.cross_loadings:
            parts.append(f"cross-loadings normal(0, sd {self.cross_loadings:g})")
        parts += ["variances inverse gamma({:g}, {:g})".format(*self.variances), *more]
        return f"{', '.join(parts)}; {'on standardised variables' if self.standardised else 'in the units of the fit'}"


def _positive(name: str, value: object) -> float:
    return number_between(f"In the priors, {name}", value, NARROWEST, WIDEST)


def log_inverse_gamma(logarithms: Array, shape: Array, scale: Array) -> Array:
    """The log density, up to a constant, of the logarithm of each variance."""
    return -shape * logarithms - scale * jnp.exp(-logarithms)

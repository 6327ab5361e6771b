"""Standard errors from the replicate weights that came with a survey."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from jaxfa.errors import InputError, choice, number_between, warn_once
from jaxfa.inference.accumulators import Measures
from jaxfa.inference.job import Job
from jaxfa.inference.replicates import Store
from jaxfa.inference.replication import Replication
from jaxfa.inference.run import RunOptions, check_fit, checked_settings, refitter_for
from jaxfa.models.efa.fit import Fit
from jaxfa.resampling.resamples import Supplied

SCHEMES = ("bootstrap", "jackknife", "brr", "sdr")


def reweight(
    fit: Fit, scheme: str | None = None, *, fay: float | None = None, scale: Any = None, **options: Unpack[RunOptions]
) -> "Reweighted":
    """Refit under each column of the fit's `replicate_weights`.

    Args:
        scheme: How the survey made them, which sets the multiplier of each of the R squared deviations:
            `"bootstrap"` 1 / (R - 1), `"jackknife"` (R - 1) / R, `"brr"` 1 / R, or `"sdr"` 4 / R.
        fay: Fay's coefficient, which divides the multiplier of `"brr"` by `(1 - fay)**2`.
        scale: In place of a scheme, the multiplier itself: one for all, or one for each replicate.

    The other options are those of `bootstrap`.
    """
    check_fit(fit)
    sample, matrices = fit.source.rows
    if (table := sample.design.replicate_weights) is None:
        raise InputError("This fit has no replicate weights. Pass them to efa as replicate_weights.")
    if (scheme is None) == (scale is None):
        raise InputError(f"Give either the scheme of the replicate weights ({', '.join(SCHEMES)}) or their scale.")
    scheme, count = scheme and choice("scheme", scheme, SCHEMES), len(table)
    if fay is not None and scheme != "brr":
        raise InputError("fay applies only to the scheme 'brr'.")
    if scheme:
        shrink = 1 - number_between("fay", fay, 0, 1) if fay else 1
        scale = dict(zip(SCHEMES, (1 / (count - 1), 1 - 1 / count, 1 / count / shrink**2, 4 / count), strict=True))[
            scheme
        ]
    if np.shape(scale) not in ((), (count,)):
        raise InputError(f"scale takes one number, or one for each of the {count} replicates.")
    coefficients = np.array([number_between("scale", value, 0, np.inf) for value in np.broadcast_to(scale, count)])
    settings, resamples = checked_settings(fit, count, None, options), Supplied(matrices, table)
    job = Job(refitter_for(fit, settings, fit.settings.tolerance), resamples, settings).checked()
    store = Store(job, Measures(fit, coefficients), None).lengthened(count)
    result = Reweighted(fit, store, count - 1, scheme in SCHEMES[:2], scheme)
    warn_once(result.notes)
    return result


@dataclass(frozen=True, eq=False, repr=False)
class Reweighted(Replication):
    scheme: str | None

    NAME = "replication"

    @property
    def _debiases(self) -> bool:
        """How the mean of the replicates reflects the bias depends on how the survey made them."""
        return False

    def _design(self) -> str:
        scheme = self.scheme or "own scale"
        return f"{len(self.status):,} supplied weights ({scheme}, mean multiplier {self.coefficients.mean():.4g})"

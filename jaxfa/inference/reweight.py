"""Standard errors from the replicate weights that came with a survey."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from jaxfa.errors import InputError, choice, number_between, warn_once
from jaxfa.inference import debiasing
from jaxfa.inference.fit import ModelFit, checked_fit
from jaxfa.inference.replicates import Replicates
from jaxfa.inference.replication import Replication
from jaxfa.inference.run import ResamplingOptions, ResamplingSettings
from jaxfa.resampling.resamples import Supplied

SCHEMES = ("bootstrap", "jackknife", "brr", "sdr")


def reweight(
    fit: ModelFit,
    scheme: str | None = None,
    *,
    fay: float | None = None,
    scale: Any = None,
    **options: Unpack[ResamplingOptions],
) -> Reweighted:
    """Refit under each column of the fit's `replicate_weights`.

    Args:
        scheme: How the survey made them, which sets the multiplier of each of the R squared deviations:
            `"bootstrap"` 1 / (R - 1), `"jackknife"` (R - 1) / R, `"brr"` 1 / R, or `"sdr"` 4 / R.
        fay: Fay's coefficient, which divides the multiplier of `"brr"` by `(1 - fay)**2`.
        scale: In place of a scheme, the multiplier itself: one for all, or one for each replicate.

    The other options are those of `bootstrap`.
    """
    sample, matrices = checked_fit(fit).source.rows
    if (table := sample.design.replicate_weights) is None:
        raise InputError("This fit has no replicate weights. Give them with the data, as replicate_weights.")
    if (scheme is None) == (scale is None):
        raise InputError(f"Give either the scheme of the replicate weights ({', '.join(SCHEMES)}) or their scale.")
    scheme, count = scheme and choice("scheme", scheme, SCHEMES), len(table)
    if fay is not None and scheme != "brr":
        raise InputError("fay applies only to the scheme 'brr'.")
    if scheme:
        shrink = 1 - number_between("fay", fay, 0, 1) if fay else 1
        scale = {
            "bootstrap": 1 / (count - 1),
            "jackknife": 1 - 1 / count,
            "brr": 1 / count / shrink**2,
            "sdr": 4 / count,
        }[scheme]
    if np.shape(scale) not in ((), (count,)):
        raise InputError(f"scale takes one number, or one for each of the {count} replicates.")
    coefficients = np.array([number_between("scale", value, 0, np.inf) for value in np.broadcast_to(scale, count)])
    settings = ResamplingSettings.checked(options, count, None, fit.loadings.size)
    replicates = Replicates.planned(fit, Supplied(matrices, table), settings, coefficients=coefficients).made()
    result = Reweighted(fit, replicates, count - 1, scheme in SCHEMES[:2], scheme, fay)
    warn_once(result.notes)
    return result


@dataclass(frozen=True, eq=False, repr=False)
class Reweighted(Replication):
    scheme: str | None
    fay: float | None

    NAME = "replication"

    def _errors(self) -> debiasing.Errors:
        kept = np.flatnonzero(self.kept)
        differences = debiasing.drawn_errors(self._model, self._resamples, self.fit.statistics)(kept)
        return debiasing.combined_errors(differences, self.coefficients[kept])

    def call(self) -> str:
        scheme = repr(self.scheme) if self.scheme else f"scale={self.coefficients.tolist()}"
        return f"jaxfa.reweight(fit, {scheme}, {f'fay={self.fay}, ' if self.fay else ''}{self._options})"

    def _design(self) -> str:
        scheme = self.scheme or "own scale"
        return f"{len(self.status):,} supplied weights ({scheme}, mean multiplier {self.coefficients.mean():.4g})"

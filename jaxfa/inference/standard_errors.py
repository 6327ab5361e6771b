"""Analytic standard errors, by the delta method through the extraction and the rotation."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxfa import batch
from jaxfa.core import Moments
from jaxfa.core.axes import principal_axes
from jaxfa.errors import InputError, choice, listed, warn_once
from jaxfa.inference.influence import Influence
from jaxfa.inference.run import check_fit, check_smooth
from jaxfa.inference.uncertainty import Uncertainty
from jaxfa.limits import require_memory
from jaxfa.linalg import descending_eigh
from jaxfa.models.efa.derivatives import Response
from jaxfa.models.efa.fit import Fit
from jaxfa.resampling import perturbations
from jaxfa.resampling.omissions import Omissions, omissions
from jaxfa.results.base import Estimates

NOTABLY_SHARP = 1.5


def standard_errors(fit: Fit, *, method: str | None = None) -> "StandardErrors":
    """Errors and intervals from the derivatives of the estimate, for any extraction and any criterion.

    Args:
        method: `"sandwich"`, the infinitesimal jackknife, assumes nothing of the scores' distribution and follows the
            fit's design. `"information"` assumes normal scores and needs only the matrix and n. The default is the
            first wherever there are rows.

    >>> import jaxfa
    >>> standard_errors(jaxfa.efa(jaxfa.example("holzinger9"), 3)).se.phi[0].round(2)
    array([0.  , 0.07, 0.07])
    """
    check_fit(fit)
    source = fit.source
    method = choice("method", method or ("sandwich" if source.sample else "information"), ("sandwich", "information"))
    notes = _notes(fit, check_smooth(fit, "derivatives"))
    _check_identified(fit)
    if method == "information":
        source.require_normal_theory("The method 'information'", "Use the method 'sandwich'.")
        result = StandardErrors(fit, method, notes)
    elif source.sample is None:
        raise InputError("The sandwich needs the rows, and a declared matrix has none. Use the method 'information'.")
    else:
        result = Sandwich(fit, method, notes, "row" if source.sample.design.clusters is None else "cluster")
    _ = result.se.loadings  # so that the wait, and any failure, belong to this call
    warn_once(result.notes)
    return result


def _check_identified(fit: Fit) -> None:
    factors = len(fit.factors)
    unknowns = max(factors**2, fit.loadings.size * (fit.settings.method == "dwls"))
    require_memory(64 * unknowns**2, "Analytic errors", factors, "factors", power=4)
    if fit.minima and (kind := fit.minima[fit.settings.minimum].kind) != "minimum":
        raise InputError(
            f"The rotation ended at a {kind} of {fit.settings.rotation}, so the criterion does not determine the "
            "loadings and they have no errors. Use another criterion, or specify more of the target."
        )


def _notes(fit: Fit, sharpness: float) -> tuple[str, ...]:
    notes = []
    if fit.heywood:
        notes.append(f"These errors hold {listed(fit.heywood)} at the Heywood bound. The bootstrap does not.")
    if sharpness > NOTABLY_SHARP:
        notes.append("The criterion bends sharply for this n, so small loadings may vary more than these errors say.")
    if fit.minima and fit.minima[fit.settings.minimum].share < 0.5:
        notes.append(
            "Most starts ended at other minima. These errors leave that doubt out, and the bootstrap does not."
        )
    return tuple(notes)


@dataclass(frozen=True, eq=False, repr=False)
class StandardErrors(Uncertainty):
    method: str
    _notes: tuple[str, ...]

    NAME = "analytic"
    INTERVALS = ("normal",)

    @property
    def notes(self) -> tuple[str, ...]:
        return self._notes

    @cached_property
    def _response(self) -> Response:
        """Normal theory takes the model as true. Components have no model but the matrix itself."""
        fit = self.fit
        matrix = fit.matrix if fit.settings.method == "pca" else fit.reproduced + np.diag(fit.uniquenesses)
        return self._response_at(fit.source.moments._replace(matrix=matrix), self._normal_samples(matrix))

    @cached_property
    def _matrix_response(self) -> Response:
        """The eigenvalues are the sample's, and owe nothing to the model."""
        return self._response.to(self._normal_samples(self.fit.matrix))

    def _normal_samples(self, matrix: np.ndarray) -> perturbations.Perturbations:
        covariance = self.fit.settings.correlation == "covariance"
        return perturbations.of_normal_samples(principal_axes(matrix, len(matrix)), self.fit.n, covariance)

    def _response_at(self, moments: Moments, changes: perturbations.Perturbations) -> Response:
        fit = self.fit
        return Response.of(fit.refitter, moments, np.isin(fit.variables, fit.heywood), fit.rotation_matrix, changes)

    def __getstate__(self) -> dict[str, Any]:
        """A traced function cannot be pickled, and is made again when it is needed."""
        return {name: value for name, value in vars(self).items() if not isinstance(value, Response)}

    def _standard_error(self, quantity: str) -> np.ndarray:
        errors = self._summed(self._eigenvalues)[0] if quantity == "eigenvalues" else self._totals[0]
        return errors[quantity]

    @cached_property
    def _totals(self) -> tuple[dict[str, np.ndarray], np.ndarray]:
        return self._summed(self._response.estimates)

    def _eigenvalues(self, numbers: np.ndarray) -> dict[str, np.ndarray]:
        vectors = descending_eigh(self.fit.matrix)[1]
        return {"eigenvalues": (self._matrix_response.matrices(numbers) @ vectors * vectors).sum(axis=-2)}

    def _summed(self, changes_of: Callable[[np.ndarray], Any]) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The error of each quantity, and the length of each change in the loadings. No change is kept."""
        *_, strata, coefficients = self._response.perturbations
        squares: dict[str, Any] = {}
        sums: dict[str, Any] = {}
        lengths = []
        for numbers, changes in self._chunks(changes_of):
            for name, change in changes.items():
                change, weights = change.reshape(len(numbers), -1), coefficients[numbers]
                squared = change**2
                squares[name] = squares.get(name, 0) + weights @ squared
                if strata is not None:
                    present, places = np.unique(strata[numbers], return_inverse=True)
                    totals = sums.setdefault(name, np.zeros((strata.max() + 1, change.shape[1])))
                    totals[present] += ((np.arange(len(present))[:, None] == places) * weights) @ change
                if name == "loadings":
                    lengths.append(np.sqrt(squared.sum(axis=1)))
        for name in sums:
            squares[name] -= 1 / np.bincount(strata, coefficients) @ sums[name] ** 2  # type: ignore[arg-type]
        errors = {name: np.sqrt(np.maximum(squares[name], 0)).reshape(changes[name].shape[1:]) for name in squares}
        return errors, np.concatenate([[], *lengths])

    def _chunks(self, changes_of: Callable[[np.ndarray], Any]) -> Any:
        numbers = np.arange(len(self._response.perturbations.coefficients))
        return batch.each_chunk(changes_of, numbers, self._response.layout.capacity, label="Standard errors")

    def _facts(self) -> dict[str, str]:
        return {"Errors": "delta method, from normal theory"}

    def _plain(self) -> dict[str, Any]:
        return {"method": self.method}


@dataclass(frozen=True, eq=False, repr=False)
class Sandwich(Influence, StandardErrors):
    unit: str

    @cached_property
    def _units(self) -> Omissions:
        sample, matrices = self.fit.source.rows
        return omissions(matrices, sample.design, None, None)

    @cached_property
    def _response(self) -> Response:
        moments = self.fit.source.moments
        return self._response_at(moments, perturbations.of_units(self._units, bool(moments.repaired)))

    @cached_property
    def _matrix_response(self) -> Response:
        return self._response

    @cached_property
    def changes(self) -> Estimates:
        """To first order, how each quantity changes when each row or cluster is left out."""
        return Estimates(self._all_changes, self.fit.labels)

    def _all_changes(self, quantity: str) -> np.ndarray:
        changes_of = self._eigenvalues if quantity == "eigenvalues" else self._response.estimates
        units = len(self._change_lengths)
        require_memory(16 * units * getattr(self.fit, quantity).size, "Keeping every change", units, f"{self.unit}s")
        return -np.concatenate([changes[quantity] for _, changes in self._chunks(changes_of)])

    @property
    def _change_lengths(self) -> np.ndarray:
        return self._totals[1]

    def _changes(self, positions: np.ndarray) -> np.ndarray:
        return -self._response.estimates(positions)["loadings"]

    def _degrees(self) -> int | None:
        return None if self.unit == "row" else self._units.degrees

    def _facts(self) -> dict[str, str]:
        return {"Errors": f"sandwich (infinitesimal jackknife) over {len(self._change_lengths):,} {self.unit}s"}

"""The first-order response of an estimate to changes in its matrix."""

from dataclasses import dataclass, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxfa import batch
from jaxfa.core import Extraction, Moments, Rotation
from jaxfa.core.extraction import follow_extraction
from jaxfa.core.geometry import Oblique
from jaxfa.core.quantities import DERIVED, derive
from jaxfa.core.rotation import follow_rotation, promax
from jaxfa.core.weighting import Weighting
from jaxfa.criteria import Criterion
from jaxfa.models.efa.model import Refitter
from jaxfa.models.efa.rotator import unchanged
from jaxfa.resampling.perturbations import Cells, Perturbations

LANES = 32


@dataclass(frozen=True, eq=False)
class Response:
    perturbations: Perturbations
    shared: tuple  # the change and the estimate's slope, ready on the device
    layout: batch.Layout

    @classmethod
    def of(
        cls, refitter: Refitter, moments: Moments, heywood: np.ndarray, matrix: np.ndarray, changes: Perturbations
    ) -> Self:
        """`matrix` is the rotation matrix as reported, which fixes the order and signs of the factors."""
        rotator, layout = refitter.rotator, refitter.extractor.layout
        rotation = batch.take(unchanged(refitter.estimate.loadings[None]), 0)._replace(matrix=refitter.matrix)
        extraction = Extraction(*refitter.estimate, heywood, rotation.outcome)
        cells = Cells(moments.matrix, moments.variances)
        arguments = (cells, extraction, rotation, matrix, rotator.criterion, rotator.weighting)
        slope = batch.once(_linearised, arguments, layout, method=refitter.extractor.method, oblique=rotator.oblique)
        numbers_each = max(changes.numbers_each, moments.matrix.size)
        layout = layout.fitting(numbers_each).for_products(min(LANES, 2**19 / numbers_each))
        return cls(changes, batch.on_device((changes.change, slope), layout), layout)

    def to(self, changes: Perturbations) -> Self:
        """Other changes of the same size."""
        return replace(self, perturbations=changes, shared=(changes.change, self.shared[1]))

    def estimates(self, numbers: np.ndarray) -> dict[str, Any]:
        """The change in each quantity that each of these perturbations makes."""
        return batch.apply(_respond, self.perturbations.items(numbers), self.shared, self.layout)

    def matrices(self, numbers: np.ndarray) -> Any:
        return batch.apply(_change, self.perturbations.items(numbers), self.shared[:1], self.layout)


def _linearised(
    cells: Cells,
    extraction: Extraction,
    rotation: Rotation,
    reported: Array,
    criterion: Criterion | None,
    weighting: Weighting,
    *,
    method: str,
    oblique: bool,
) -> Any:
    def estimate(cells: Cells) -> dict[str, Array]:
        moments = Moments(cells.matrix, jnp.zeros(()), extraction.outcome.status, cells.variances)
        unrotated, uniquenesses, *_ = follow_extraction(extraction, moments, method=method)
        rotated = rotation._replace(loadings=unrotated)
        if criterion is not None:
            rotated = follow_rotation(rotation, unrotated, criterion, weighting, oblique=oblique)
            rotated = rotated if criterion.promax_power is None else promax(rotated, criterion.promax_power)
        move = jnp.round(Oblique.transform(lax.stop_gradient(rotated.matrix)).T @ reported)
        loadings, phi = rotated.loadings @ move, move.T @ rotated.phi @ move
        return {name: derive(name, loadings, phi) for name in DERIVED} | {"uniquenesses": uniquenesses}

    return jax.linearize(estimate, cells)[1]


def _respond(first: Array, second: Array, change: Any, slope: Any) -> dict[str, Array]:
    return slope(change(first, second))


def _change(first: Array, second: Array, change: Any) -> Array:
    return change(first, second).matrix

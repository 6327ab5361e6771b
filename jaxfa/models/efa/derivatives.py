"""The first-order response of an estimate to changes in its matrix."""

from functools import cache
from typing import Any, NamedTuple, Self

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
from jaxfa.inference.model import Changes
from jaxfa.linalg import descending_eigh
from jaxfa.models.efa.model import Exploratory
from jaxfa.models.efa.rotator import unchanged
from jaxfa.resampling.perturbations import Cells, Perturbations


def changes(fit_matrix: np.ndarray, response: Response, of_matrix: Perturbations) -> Changes:
    """The eigenvalues are the sample's, and follow the changes `of_matrix` whatever the model."""

    def effects(numbers: np.ndarray, name: str) -> dict[str, Any]:
        if name != "eigenvalues":
            return batch.apply(_respond, response.perturbations.items(numbers), response.shared, response.layout)
        moves = of_matrix.of_matrix(numbers, response.layout)
        return {name: (moves @ vectors() * vectors()).sum(axis=-2)}

    vectors = cache(lambda: descending_eigh(fit_matrix)[1])
    return Changes(effects, of_matrix.coefficients, of_matrix.strata, response.layout.capacity)


class Response(NamedTuple):
    perturbations: Perturbations
    shared: tuple  # the change and the estimate's derivative, ready on the device
    layout: batch.Layout

    @classmethod
    def of(
        cls, model: Exploratory, moments: Moments, heywood: np.ndarray, matrix: np.ndarray, changes: Perturbations
    ) -> Self:
        """`matrix` is the rotation matrix as reported, which fixes the order and signs of the factors."""
        rotator, layout, estimate = model.rotator, model.layout, model.extractor.estimate
        assert estimate
        rotation = batch.take(unchanged(estimate.loadings[None]), 0)._replace(matrix=rotator.matrix)
        extraction = Extraction(*estimate, heywood, rotation.outcome)
        cells = Cells(moments.matrix, moments.variances)
        arguments = (cells, extraction, rotation, matrix, rotator.criterion, rotator.weighting)
        derivative = batch.once(_linearised, arguments, layout, method=model.extractor.method, oblique=rotator.oblique)
        layout = changes.layout(layout, moments.matrix.size)
        return cls(changes, batch.on_device((changes.change, derivative), layout), layout)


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


def _respond(first: Array, second: Array, change: Any, derivative: Any) -> dict[str, Array]:
    return derivative(change(first, second))

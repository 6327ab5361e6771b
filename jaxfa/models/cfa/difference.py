"""Testing a model against one that it is nested in."""

import numpy as np

from jaxfa.core.discrepancies import Squares
from jaxfa.data.matrices import REPAIRED
from jaxfa.errors import InputError
from jaxfa.inference.scaled_tests import corrected, outside
from jaxfa.models.cfa.fit import Confirmatory
from jaxfa.models.cfa.inference import whitened
from jaxfa.models.cfa.starts import starting_values
from jaxfa.results.base import Test

NESTED = 1e-6  # the discrepancy within which the fuller model has to reproduce the other
TOLERANCE = 1e-6  # of the search for that


def difference_test(first: Confirmatory, second: Confirmatory) -> Test:
    """Whether the model with fewer free parameters fits worse. They may come in either order.

    Robust fits get the scaled difference of Satorra and Bentler (2001), and DWLS that of Satorra (2000).

    >>> import jaxfa
    >>> model = "visual =~ x1 + x2 + x3; speed =~ x7 + x8 + x9"
    >>> difference_test(jaxfa.cfa(model, jaxfa.example()), jaxfa.cfa(model, jaxfa.example(), orthogonal=True)).df
    1
    """
    if not (isinstance(first, Confirmatory) and isinstance(second, Confirmatory)):
        raise InputError("A difference test takes two results of cfa.")
    full, restricted = sorted((first, second), key=lambda fit: fit.indices.df)
    _check_comparable(full, restricted)
    wide, narrow = full.tests.tested, restricted.tests.tested
    statistic, df = max(narrow.unscaled - wide.unscaled, 0), int(narrow.test.df - wide.test.df)
    if full.inference.basis == "shifted":
        return corrected(statistic, df, _influences_on_restrictions(full, restricted), shifted=True).test
    scaling = (narrow.test.df * narrow.scaling - wide.test.df * wide.scaling) / df
    if scaling <= 0:
        raise InputError(
            "The scaled difference is not defined here, as can happen in a small sample. Compare the AICs."
        )
    return Test.chi_square(statistic / scaling, df)


def _check_comparable(full: Confirmatory, restricted: Confirmatory) -> None:
    first, second = (
        (fit.n, fit.variables, fit.settings.method, fit.specification.has_means) for fit in (full, restricted)
    )
    if first != second or not np.allclose(full.matrix, restricted.matrix, atol=0):
        raise InputError("The two fits must have the same rows, variables and method, and both or neither have means.")
    reason = REPAIRED if full.source.rounded else "".join(full.indices.notes)
    if reason and np.isnan(full.indices.chi_square):
        raise InputError(reason)
    if full.indices.df == restricted.indices.df or not _reproduces(full, restricted):
        raise InputError("Neither model is a restriction of the other, so there is no test. Compare their AIC or BIC.")


def _reproduces(full: Confirmatory, restricted: Confirmatory) -> bool:
    """Bentler and Satorra's (2010) check: the fuller model fits the other's implied moments exactly."""
    estimator, target = full.inference.estimator, restricted.inference
    discrepancy = Squares(full.specification.structure.stacked(target.implied), target.metric)
    starts = full.inference.free, starting_values(full.specification, target.implied)
    return any(estimator.scored(discrepancy, start, TOLERANCE)[1].value < NESTED for start in starts)


def _influences_on_restrictions(full: Confirmatory, restricted: Confirmatory) -> np.ndarray:
    """Each unit's influence along what the fuller model can do and the other cannot."""
    inference = full.inference
    mapping = np.linalg.lstsq(inference.jacobian.T, restricted.inference.jacobian.T)[0]
    jacobian = inference.whitened_jacobian
    influences = whitened(inference.metric, inference.statistics.unit_influences)
    return outside(influences, mapping.T @ jacobian) - outside(influences, jacobian)

"""A confirmatory model's table of estimates."""

import numpy as np
import pandas as pd
import scipy

from jaxfa.core.correlations.latent import FAR
from jaxfa.inference.intervals import critical_value
from jaxfa.inference.scaled_tests import outside
from jaxfa.models.cfa.inference import Inference
from jaxfa.models.cfa.quantities import Quantities

KEYS = ["lhs", "op", "rhs", "label"]


def parameter_table(quantities: Quantities, inference: Inference, level: float, *, errors: bool) -> pd.DataFrame:
    model = quantities.model
    variances = inference.covariances.diagonal() if errors else np.full(model.free, np.nan)
    frame = model.table[KEYS].assign(
        estimate=quantities.estimates,
        se=np.append(0, np.sqrt(np.where(variances > 0, variances, np.nan)))[model.table["free"]],
        std_lv=model.read(quantities.rescaled(np.ones((1, 1)), correlate=False)),
        std_all=quantities.standardized,
    )
    if model.ordinal:
        frame = pd.concat([frame, pd.DataFrame(_thresholds(inference), columns=frame.columns)], ignore_index=True)
    estimate, se = frame["estimate"], frame["se"]
    z, margin = estimate / se.replace(0, np.nan), critical_value((1 + level) / 2) * se
    frame = frame.assign(
        z=z, p_value=2 * scipy.special.ndtr(-np.abs(z)), lower=estimate - margin, upper=estimate + margin
    )
    return frame[[*KEYS, "estimate", "se", "z", "p_value", "lower", "upper", "std_lv", "std_all"]]


def _thresholds(inference: Inference) -> list[tuple]:
    """Each is the normal quantile of a share, so a row moves it by its effect on that share over the density."""
    statistics, names, values, by_variable = inference.statistics, [], [], []
    source, sample = statistics.source, statistics.source.rows[0]
    for name, column, cuts in zip(source.variables, sample.values.T, source.moments.thresholds, strict=True):
        present, cuts = ~np.isnan(column), cuts[np.abs(cuts) < FAR]
        below = (column[:, None] <= np.unique(column[present])[:-1]) - scipy.special.ndtr(cuts)
        scales = np.sqrt(2 * np.pi * np.exp(cuts**2) * source.n) / (sample.design.row_weights @ present)
        names += [(name, "|", f"t{place + 1}", "") for place in range(len(cuts))]
        values.append(cuts)
        by_variable.append(sample.design.independent(below * present[:, None]) * scales)
    cuts, influences = np.concatenate(values), np.hstack(by_variable)
    if statistics.method == "wls":  # its weights tie the thresholds to what the model leaves of the correlations
        metric, stacked = inference.metric, statistics.structure.stacked
        whitened = metric(statistics.unit_influences)
        ties = whitened.T @ influences
        cuts = cuts - metric(stacked(statistics.sample) - stacked(inference.implied)) @ ties
        influences = influences - outside(whitened, inference.whitened_jacobian) @ ties
    standard_errors = np.linalg.norm(influences, axis=0) / inference.cases**0.5
    return [(*name, cut, se, cut, cut) for name, cut, se in zip(names, cuts, standard_errors, strict=True)]

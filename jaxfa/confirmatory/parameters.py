"""A confirmatory model's table of estimates."""

from statistics import NormalDist

import numpy as np
import pandas as pd
import scipy

from jaxfa.confirmatory.inference import Inference
from jaxfa.confirmatory.quantities import Quantities
from jaxfa.core.correlations.latent import FAR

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
    z, reach = estimate / se.replace(0, np.nan), NormalDist().inv_cdf((1 + level) / 2) * se
    frame = frame.assign(
        z=z, p_value=2 * scipy.special.ndtr(-np.abs(z)), lower=estimate - reach, upper=estimate + reach
    )
    return frame[[*KEYS, "estimate", "se", "z", "p_value", "lower", "upper", "std_lv", "std_all"]]


def _thresholds(inference: Inference) -> list[tuple]:
    """Each is the normal quantile of a share, and has that share's error over the density."""
    source, rows = inference.evidence.source, []
    sample = source.rows[0]
    for name, values, cuts in zip(source.variables, sample.values.T, source.moments.thresholds, strict=True):
        present, cuts = ~np.isnan(values), cuts[np.abs(cuts) < FAR]
        below = (values[:, None] <= np.unique(values[present])[:-1]) - scipy.special.ndtr(cuts)
        spread = np.linalg.norm(sample.design.independent(below * present[:, None]), axis=0)
        errors = (
            spread
            / (sample.design.row_weights @ present)
            * np.sqrt(2 * np.pi * np.exp(cuts**2) * source.n / inference.cases)
        )
        rows += [(name, "|", f"t{place + 1}", "", cut, errors[place], cut, cut) for place, cut in enumerate(cuts)]
    return rows

"""A confirmatory model's table of estimates, and the ways in which it is printed."""

import numpy as np
import pandas as pd
import scipy

from jaxfa.display.cells import Style
from jaxfa.inference.implicit import jacobians
from jaxfa.inference.intervals import critical_value
from jaxfa.models.cfa.inference import Inference
from jaxfa.models.cfa.method import LIKELIHOODS
from jaxfa.models.cfa.model import ConfirmatoryModel
from jaxfa.models.cfa.quantities import Parameters, of_groups
from jaxfa.models.cfa.specification import Groups

KEYS = ["lhs", "op", "rhs", "label"]
KINDS = {
    "=~": "Loadings",
    "~": "Regressions",
    "~~": "Covariances",
    "~1": "Intercepts",
    "|": "Thresholds",
    "~*~": "Scales",
}
ROUNDING = 1e-8  # the standard error of a standardised estimate that cannot vary


def delta_errors(model: ConfirmatoryModel, inference: Inference) -> tuple[np.ndarray, np.ndarray]:
    """Of each row's estimate and of its standardised estimate, through any rotation.

    As in lavaan, maximum likelihood takes the moments of the covariates as given.
    """
    solved, covariances = inference.model, inference.covariances
    scales = np.sqrt(np.abs(covariances.diagonal()) * inference.n)
    if inference.statistics.method in LIKELIHOODS:
        varies = ~solved.free_among(np.isin(solved.columns.lhs, solved.first.covariates))
        covariances = covariances * np.outer(varies, varies)
    names = ("standardized", "estimates") if model.blocks else ("standardized",)
    found = jacobians(model, names, Parameters(inference.free), np.where(scales > 0, scales, 1))
    variances = {name: (covariances @ jacobian * jacobian).sum(axis=0) for name, jacobian in found.items()}
    numbers = model.reported.columns.free
    of_estimates = (
        variances["estimates"] * (numbers > 0) if model.blocks else np.append(0, covariances.diagonal())[numbers]
    )
    plain, standard = (np.sqrt(np.where(own >= 0, own, np.nan)) for own in (of_estimates, variances["standardized"]))
    return plain, np.where(standard < ROUNDING, 0, standard)


def parameter_table(
    model: Groups, free: np.ndarray, errors: tuple[np.ndarray, np.ndarray] | None, level: float
) -> pd.DataFrame:
    estimate, std_lv, std_all = (
        of_groups(model, free, name) for name in ("estimates", "on_unit_factors", "standardized")
    )
    se, std_se = errors or (np.where(model.columns.free, np.nan, 0), np.nan * estimate)
    z, critical = estimate / np.where(se == 0, np.nan, se), critical_value((1 + level) / 2)
    numbers = {
        "estimate": estimate,
        "se": se,
        "z": z,
        "p_value": 2 * scipy.special.ndtr(-np.abs(z)),
        "lower": estimate - critical * se,
        "upper": estimate + critical * se,
        "std_lv": std_lv,
        "std_all": std_all,
        "std_se": std_se,
        "std_lower": std_all - critical * std_se,
        "std_upper": std_all + critical * std_se,
    }
    return pd.DataFrame({name: getattr(model.columns, name).tolist() for name in KEYS} | numbers)


def written(frame: pd.DataFrame) -> pd.Series:
    """Each row's parameter, as a model would have it."""
    return (
        (frame["lhs"] + " " + frame["op"] + " " + frame["rhs"])
        .str.strip()
        .mask(frame["op"] == "~1", frame["lhs"] + " ~ 1")
    )


def tables_by_kind(style: Style, frame: pd.DataFrame, suffix: str) -> dict[str, pd.DataFrame]:
    """Of one group, with whatever columns the frame has beside each parameter."""
    is_variance = (frame["op"] == "~~") & (frame["lhs"] == frame["rhs"])
    kinds = frame["op"].map(KINDS).mask(is_variance, "Variances").to_numpy()
    labels = frame["label"].where(frame["label"] == "", " (" + frame["label"] + ")")
    cells = style.table(frame.drop(columns=KEYS), more=1)
    cells = cells.set_axis(written(frame) + labels)
    return {kind + suffix: cells[kinds == kind] for kind in (*KINDS.values(), "Variances") if kind in kinds}

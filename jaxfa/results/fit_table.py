"""The indices of several models, with a row for each, as papers print them."""

from collections.abc import Mapping, Sequence

import pandas as pd

from jaxfa.display.cells import Style
from jaxfa.results.base import Test
from jaxfa.results.indices import Indices

PLAIN = ("chi_square", "df", "p_value", "cfi", "tli", "rmsea", "rmsea_lower", "rmsea_upper", "srmr", "aic", "bic")
ROBUST = ("robust_cfi", "robust_tli", "robust_rmsea", "robust_rmsea_lower", "robust_rmsea_upper")
DIFFERENCES = ("delta_chi_square", "delta_df", "delta_p_value")


def fit_table(models: Mapping[str, Indices], differences: Sequence[Test]) -> pd.DataFrame:
    """Each of the `differences` tests a model against the one above it. An index that a model lacks is NaN."""
    columns = (*PLAIN, *ROBUST) if any(one.robust for one in models.values()) else PLAIN
    rows = [
        {name: getattr(one, name, float("nan")) for name in columns} | dict(zip(DIFFERENCES, test, strict=True))
        for one, test in zip(models.values(), differences, strict=True)
    ]
    return pd.DataFrame(rows, pd.Index(models, name="model"))


def judged_kind(table: pd.DataFrame) -> str:
    """How the columns that the customary cutoffs apply to begin."""
    return "robust_" if "robust_cfi" in table and table["robust_cfi"].notna().any() else ""


def p_cells(style: Style, values: pd.Series) -> pd.Series:
    return style.table(values.to_frame("p_value"))["p_value"]


def fit_cells(style: Style, table: pd.DataFrame) -> pd.DataFrame:
    """With the robust indices, where there are any, and without the columns that are empty."""
    kind, fine, plain = judged_kind(table), style.table(table.astype(float), more=1), style.numbers(table)
    tenths = table.map(lambda value: "" if pd.isna(value) else f"{value:z,.1f}")
    whole = table.map(lambda value: "" if pd.isna(value) else f"{value:g}")
    interval = " [" + fine[f"{kind}rmsea_lower"] + ", " + fine[f"{kind}rmsea_upper"] + "]"
    cells = pd.DataFrame(
        {
            "Chi-square": plain["chi_square"],
            "df": whole["df"],
            "p": fine["p_value"],
            "CFI": fine[f"{kind}cfi"],
            "TLI": fine[f"{kind}tli"],
            "RMSEA [90% CI]": fine[f"{kind}rmsea"] + interval.where(fine[f"{kind}rmsea"] != "", ""),
            "SRMR": fine["srmr"],
            "AIC": tenths["aic"],
            "BIC": tenths["bic"],
            "Difference": plain["delta_chi_square"],
            "its df": whole["delta_df"],
            "its p": p_cells(style, table["delta_p_value"]),
        }
    )
    return cells.loc[:, (cells != "").any()]

"""The result of a confirmatory factor analysis of several groups."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from jaxfa import batch
from jaxfa.display.cells import Style
from jaxfa.errors import InputError
from jaxfa.matrices.source import Source
from jaxfa.models.cfa.equality import kind_of
from jaxfa.models.cfa.fit import Confirmatory
from jaxfa.models.cfa.grouping import GroupedSource
from jaxfa.models.cfa.inference import Inference
from jaxfa.models.cfa.model import ConfirmatoryModel
from jaxfa.models.cfa.modification import ScoreTests
from jaxfa.models.cfa.parameters import tables_by_kind
from jaxfa.models.cfa.specification import Groups, Row
from jaxfa.results.base import frozen

CONSTRAINT_COLUMNS = ["lhs", "op", "rhs", "score", "df", "p_value"]


@dataclass(frozen=True, eq=False, repr=False)
class MultiGroup(Confirmatory):
    """A model that was fitted to several groups at once.

    `parameters` and `modification_indices` have a column `group`. Each array, such as `loadings`, has a first axis
    for the groups, which come in order of appearance. `groups[label]` is one group's part as a fit of its own.
    """

    NUMBERS = (*Confirmatory.NUMBERS, "sizes")
    FRAMES = (*Confirmatory.FRAMES, "constraints", "mean_differences")

    @cached_property
    def groups(self) -> dict[Any, OneGroup]:
        """By label, each group's estimates, reliability, scores and plots."""
        assert isinstance(self.source, GroupedSource)
        return self.groups_from([self.source.of_group(group) for group in range(len(self.settings.groups))])

    def groups_from(self, sources: list[Source]) -> dict[Any, OneGroup]:
        settings, found = replace(self.settings, groups=()), {}
        for number, (label, source) in enumerate(zip(self.settings.groups, sources, strict=True)):
            model, moments = Groups((self.specifications.each[number],)), batch.take(self.moments, [number])
            found[label] = OneGroup(
                source, settings, self.converged, model, self.free, moments, self.steps, whole=self, label=label
            )
        return found

    @property
    def sizes(self) -> dict[Any, int]:
        """The cases that were analysed in each group."""
        return {label: own.n for label, own in self.groups.items()}

    @cached_property
    def keys(self) -> np.ndarray:
        """The same in every group."""
        return frozen(super().scale_keys())

    def scale_keys(self, threshold: float | None = None) -> NoReturn:
        first = self.settings.groups[0]
        raise InputError(f"This takes one group at a time. Give it a part of the fit, such as fit.groups[{first!r}].")

    @cached_property
    def measurement(self) -> NoReturn:
        self.scale_keys()

    @cached_property
    def omega(self) -> np.ndarray:
        return frozen([own.omega for own in self.groups.values()])

    @cached_property
    def latent_omega(self) -> np.ndarray:
        return frozen([own.latent_omega for own in self.groups.values()])

    @cached_property
    def constraints(self) -> pd.DataFrame:
        """For each parameter that the groups share, the score test of letting it differ, with the worst first.

        `score` is the expected fall in the unscaled chi-square. With a robust method, it is scaled for `p_value`.
        """
        self._require_tests()
        exploratory = sum(self.specification.blocks, ())
        keys = [
            first.key
            for first, *others in zip(*(own.rows for own in self.specifications.each), strict=True)
            if first.lhs not in exploratory
            and (first.op != "=~" or first.value != 0)
            and all(row.free == first.free for row in others)
            and (first.free or self._is_shared(first))
        ]
        table = ScoreTests(self.inference).of_equalities(keys) if keys else pd.DataFrame(columns=CONSTRAINT_COLUMNS)
        return table.sort_values(["p_value", "score"], ascending=[True, False], kind="stable", ignore_index=True)

    @property
    def mean_differences(self) -> pd.DataFrame:
        """Each later group's free factor means, where the first group's are fixed at zero.

        `d` is the difference in pooled standard deviations. A factor with covariates is compared at equal covariates.
        """
        model, rows = self.specifications, self.parameters
        is_mean = (model.columns.op == "~1") & np.isin(model.columns.lhs, self.factors)
        from_zero = np.tile(model.first.columns.value == 0, len(model.each))
        rows = rows[is_mean & from_zero & (model.columns.free > 0)].rename(columns={"lhs": "factor"})
        variances = self.factor_covariances.diagonal(axis1=1, axis2=2)
        pooled = pd.Series(np.average(variances, axis=0, weights=list(self.sizes.values())), self.factors)
        rows["d"] = rows["estimate"] / rows["factor"].map(pooled.where(pooled > 0) ** 0.5).astype(float)
        return rows.set_index(["group", "factor"])[["estimate", "se", "z", "p_value", "lower", "upper", "d"]]

    def tables_of_means(self, style: Style) -> dict[str, pd.DataFrame]:
        means = self.mean_differences
        cells = style.table(means.rename(columns={"se": "SE"}).reset_index(drop=True), more=1)
        caption = f"Latent means, less those of {self.settings.groups[0]}"
        return (
            {caption: cells.set_axis([f"{factor} in {group}" for group, factor in means.index])} if len(means) else {}
        )

    def _is_shared(self, fixed: Row) -> bool:
        """Whether a fixed value stands for a constraint, as a marker's loading does once loadings are equal."""
        return kind_of(fixed, self.specification) in self.settings.equal

    def facts(self, style: Style) -> dict[str, str]:
        groups = ", ".join(f"{label} ({size:,})" for label, size in self.sizes.items())
        return super().facts(style) | {"Groups": groups, "Held equal": self.settings.constraints}

    def _tables(self, style: Style, frame: pd.DataFrame, suffix: str) -> dict[str, pd.DataFrame]:
        tables: dict[str, pd.DataFrame] = {}
        for label, rows in frame.groupby("group", sort=False):
            tables |= tables_by_kind(style, rows.drop(columns="group"), f" in {label}{suffix}")
        tables |= {} if suffix else self.tables_of_means(style)
        tables["Variance explained (R-squared)"] = style.numbers(self._frame("r_squared"))
        tables["Reliability of each factor's items (omega)"] = style.numbers(self._frame("omega"))
        return tables

    def _frame(self, name: str) -> pd.DataFrame:
        return getattr(self, name).copy() if name in ("constraints", "mean_differences") else super()._frame(name)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OneGroup(Confirmatory):
    """One group's part of a fit. Tests and resampling belong to the whole."""

    whole: MultiGroup = field()
    label: Any = field()

    has_tests, undetermined = False, []

    @property
    def inference(self) -> Inference:
        raise self._refusal

    def _require_tests(self, lack: str = "") -> None:
        raise self._refusal

    def resamplable_model(self) -> ConfirmatoryModel:
        raise self._refusal

    @property
    def _refusal(self) -> InputError:
        return InputError(f"This is only the group {self.label!r}. Test or resample the fit of all the groups.")

    @cached_property
    def _parameters(self) -> pd.DataFrame:
        rows = self.whole.parameters
        return rows[rows.pop("group") == self.label].reset_index(drop=True)

    @cached_property
    def keys(self) -> np.ndarray:
        return self.whole.keys

    def facts(self, style: Style) -> dict[str, str]:
        return super().facts(style) | {"Group": str(self.label)}

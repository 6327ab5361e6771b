"""What was asked of a confirmatory fit, as a record, as a call and in words."""

from dataclasses import dataclass
from typing import Any

from jaxfa.display.cells import counted
from jaxfa.models.cfa.method import METHODS
from jaxfa.models.cfa.specification import Specification

KINDS_IN_WORDS = {
    "residuals": "residual variances",
    "residual.covariances": "residual covariances",
    "means": "factor means",
    "lv.variances": "factor variances",
    "lv.covariances": "factor covariances",
}


@dataclass(frozen=True)
class Settings:
    model: str
    method: str
    std_lv: bool
    meanstructure: bool
    orthogonal: bool
    correlation: str
    missing: str | None
    level: float
    tolerance: float
    dtype: str
    parameterization: str | None = None  # of any ordinal variables
    ordinal: tuple[str, ...] = ()  # if others are continuous
    rotation: str | None = None  # of any exploratory blocks, in words
    rotation_options: tuple[tuple[str, str], ...] = ()  # as Python
    group: str | None = None  # the column's name, unless the labels were given row by row
    groups: tuple[Any, ...] = ()  # the labels
    equal: tuple[str, ...] = ()
    partial: tuple[str, ...] = ()
    reflected: tuple[str, ...] = ()  # the factors whose signs the user changed

    def written(self) -> dict[str, str]:
        """The options of a call that fits the model again."""
        names = ["method", "std_lv", "orthogonal", "meanstructure", "correlation"]
        names += [name for name in ("parameterization", "ordinal", "equal", "partial") if getattr(self, name)]
        values = {name: getattr(self, name) for name in names}
        options = {name: repr(list(value) if isinstance(value, tuple) else value) for name, value in values.items()}
        if self.groups:
            options["group"] = "GROUP" if self.group is None else repr(self.group)
        return options | dict(self.rotation_options)

    @property
    def constraints(self) -> str:
        """What the groups share, in words."""
        if not self.equal:
            return "nothing"
        kinds = ", ".join(KINDS_IN_WORDS.get(kind, kind) for kind in self.equal)
        return kinds + (f", except {', '.join(self.partial)}" if self.partial else "")

    def sentences(self, model: Specification) -> list[str]:
        scale = "a variance of 1" if self.std_lv else "a loading fixed at 1"
        kind = "a structural equation model" if model.is_structural else "a confirmatory model"
        kind = "an exploratory structural equation model" if model.blocks else kind
        scales = "" if model.blocks else f", each with {scale},"
        sentences = [f"We fitted {kind} of {counted(len(model.factors), 'factor')}{scales} by {METHODS[self.method]}."]
        if model.blocks:
            sentences.append(
                f"The rotation of its exploratory factors was {self.rotation}, and their standard errors allow for it."
            )
        if self.groups:
            equal = f"These were held equal across them: {self.constraints}." if self.equal else ""
            sentences.append(f"It was fitted to {len(self.groups)} groups at once. {equal}".strip())
        if model.ordinal and "thresholds" in self.equal:
            sentences.append("The ordinal items were identified by equating their thresholds before the loadings.")
        if self.reflected:
            sentences.append(f"We reflected {', '.join(self.reflected)}.")
        return sentences

"""The report of an analysis, from the data to the methods."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

import jaxfa
from jaxfa import plot
from jaxfa.diagnostics.adequacy import Adequacy
from jaxfa.diagnostics.retention import Retention
from jaxfa.display.cells import Style, counted
from jaxfa.display.files import Destination, check_destination, delivered
from jaxfa.display.markup import as_html
from jaxfa.display.report import Report
from jaxfa.errors import FitWarning, InputError, listed
from jaxfa.inference.bootstrap import Bootstrap
from jaxfa.inference.fit import ModelFit
from jaxfa.inference.uncertainty import Uncertainty
from jaxfa.plot.spread import UNSTABLE
from jaxfa.reporting import citations, methods, page
from jaxfa.results.indices import Indices

NON_NORMAL = 0.001  # the p-value of either of Mardia's tests
MOST_IN_DIAGRAM = 60  # variables
EXPLANATIONS = (
    "Bartlett's test",
    "The t test",
    "The rules disagree",
)  # these notes call for nothing, and stay in place
ABOUT_ROWS = ("Farthest rows", "Most influential")  # a page gets passed on, and row labels may name people


def report(
    result: ModelFit | Uncertainty,
    path: Destination | None = None,
    *,
    level: float = 0.95,
    method: str | None = None,
    sort: bool = True,
    blank: float = 0.0,
    digits: int = 2,
    command: str | None = None,
) -> str | None:
    """One self-contained HTML page, written to `path` or else returned. It holds no row of the data.

    Args:
        result: A fit, which is then bootstrapped; or its bootstrap, jackknife or standard errors.
        level: Of the intervals. This and the next four are as for `summary`.
        command: What to show as the way to reproduce the page, in place of the Python call.
    """
    fit, style = getattr(result, "fit", result), Style(sort, blank, digits)
    if (
        not isinstance(result, ModelFit | Uncertainty)
        or not isinstance(fit, ModelFit)
        or fit.model is None
        or fit.source.of_persons
    ):
        raise InputError("A report takes a fresh fit, or its bootstrap, jackknife or standard errors.")
    if path is not None:
        check_destination(path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FitWarning)  # they are all on the page
        text = _Writer(style).page(fit, result if isinstance(result, Uncertainty) else None, level, method, command)
    return delivered(text, path)


class _Writer:
    """Gathers every part's notes into one section."""

    def __init__(self, style: Style) -> None:
        self.style, self.notes = style, list[str]()

    def page(
        self, fit: ModelFit, errors: Uncertainty | None, level: float, method: str | None, command: str | None
    ) -> str:
        self.notes += fit.notes
        errors = errors or self.tried("intervals", jaxfa.bootstrap, fit, seed=getattr(fit.settings, "seed", 0))
        interval = errors.interval(level, method=method) if errors and errors.has_intervals else None
        solution = errors.report(self.style, level, method) if errors else fit.report(self.style)
        adequacy, retention = self.tried("adequacy", jaxfa.adequacy, fit), None
        sections = {"Data": self.shown(adequacy and adequacy.report(self.style), data=True)}
        if fit.source.sample:
            described = self.tried("the variables", jaxfa.describe, fit)
            sections["Data"] += self.shown(described and replace(described.report(self.style), facts={}))
        if fit.extracted:
            retention = self.tried("retention", jaxfa.retention, fit)
            sections["Number of factors"] = self.number(fit, retention)
        sections["Loadings"] = self.loadings(fit, solution, errors if interval else None, level, method)
        indices = self.tried("fit", getattr, fit, "indices")
        residuals = page.figure("Residual correlations", plot.residuals, fit)
        sections["Fit"] = self.shown(indices and indices.report(self.style)) + residuals
        self.notes += _about_fit(fit, indices, adequacy)
        scales, validity = self.tried("reliability", jaxfa.reliability, fit), None
        sections["Reliability"] = self.reliability(scales)
        if fit.names_its_items or fit.general_factor is not None:
            validity = self.tried(
                "validity", jaxfa.validity, errors if interval and isinstance(errors, Bootstrap) else fit
            )
            sections["Validity"] = self.shown(validity and validity.report(self.style))
        sentences = methods.sentences(fit, retention, errors, interval)
        sentences += methods.of_fit(fit, indices) + methods.of_scales(fit, scales, validity)
        lead = f"{counted(len(fit.factors), 'factor')} of {len(fit.variables)} variables; {fit.n:,} cases. "
        return self.ended(solution.title, lead, sections, sentences, command or methods.call(fit, errors, interval))

    def ended(self, title: str, lead: str, sections: dict[str, str], sentences: list[str], call: str) -> str:
        """The page, with what needs attention and the methods after these sections."""
        notes = list(dict.fromkeys(self.notes))
        sections["What needs attention"] = page.bullets(notes) if notes else page.paragraph("Nothing was flagged.")
        text, references = citations.cited(methods.paragraph(sentences))
        sections["Methods"] = page.paragraph(text) + page.subsection("References", page.bullets(references))
        sections["Methods"] += page.subsection("To make this page again", page.code(call))
        if notes:
            lead += f"{len(notes)} {'points need' if len(notes) > 1 else 'point needs'} attention."
        return page.page(title, lead, sections)

    def tried(self, name: str, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """A part that does not apply to this fit leaves a note, and not a hole in the rest."""
        try:
            return function(*arguments, **options)
        except InputError as error:
            self.notes.append(f"There is no account of {name}. {error}")
            return None

    def shown(self, part: Report | None, *, data: bool = False) -> str:
        if part is None:
            return page.paragraph("Not available: see what needs attention.")
        explanations = tuple(note for note in part.notes if note.startswith(EXPLANATIONS))
        self.notes += [note for note in part.notes if note not in explanations]
        facts = {name: fact for name, fact in part.facts.items() if data or name != "Data"}
        tables = {caption: cells for caption, cells in part.tables.items() if not caption.startswith(ABOUT_ROWS)}
        return as_html(Report("", facts, tables, explanations))

    def number(self, fit: ModelFit, retention: Retention | None) -> str:
        if retention is None:
            return self.shown(None)
        if retention.recommended != (count := fit.extracted):
            self.notes.append(f"The recommended number of factors is {retention.recommended}, not {count}.")
        return page.figure("Scree plot", plot.scree, retention) + self.shown(retention.report(self.style))

    def loadings(
        self, fit: ModelFit, solution: Report, errors: Uncertainty | None, level: float, method: str | None
    ) -> str:
        parts = [self.shown(replace(solution, tables={})), page.figure("Loadings", plot.loadings, fit)]
        if len(fit.variables) <= MOST_IN_DIAGRAM:
            parts.append(page.figure("Path diagram", plot.diagram, fit))
        for name, factor in product(fit.FIGURES, fit.factors):
            parts.append(page.figure(f"{name.capitalize()}: {factor}", getattr(plot, name), fit, factor=factor))
        if errors:
            parts.append(
                page.figure("Loadings with their intervals", plot.intervals, errors, level=level, method=method)
            )
        parts.append(self.shown(replace(solution, facts={})))
        if isinstance(errors, Bootstrap) and (unstable := errors.item_stability < UNSTABLE).any():
            names = listed(np.array(fit.variables)[unstable])
            self.notes.append(f"In over a tenth of the replicates, another factor takes {names}.")
            parts.append(page.figure("Stability of each variable", plot.stability, errors))
        if len(fit.minima) > 1:
            parts.append(page.figure("Local minima of the rotation", plot.minima, fit))
        return "\n".join(parts)

    def reliability(self, scales: Any) -> str:
        for name, scale in scales.scales.items() if scales else ():
            if scale.alpha < 0.7:
                self.notes.append(f"The scale of {name} has an alpha of {scale.alpha:.2f} ({scale.band}).")
        return self.shown(scales and scales.report(self.style))


def _about_fit(fit: ModelFit, indices: object, adequacy: Adequacy | None) -> list[str]:
    """Poor fit, and scores that are too far from normal for its test."""
    if not isinstance(indices, Indices):
        return []
    notes = [f"The model fits poorly: {'; '.join(indices.concerns)}. See the residuals."] if indices.concerns else []
    if adequacy and not fit.source.ordinal and np.isfinite(indices.chi_square):
        mardia = adequacy.mardia
        tests = {"skewness": mardia.skewness_test, "kurtosis": mardia.kurtosis_test}
        if failed := [name for name, test in tests.items() if test.p_value < NON_NORMAL]:
            remedy = "Prefer a robust estimator or the Bollen-Stine test, and for ratings polychoric correlations."
            notes.append(
                f"The scores are not multivariate normal (Mardia's {' and '.join(failed)}, p < .001). "
                + ("The robust indices allow for that." if indices.robust else f"The chi-square assumes it. {remedy}")
            )
    return notes

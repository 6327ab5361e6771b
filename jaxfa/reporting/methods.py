"""What was done, as a paragraph for a paper and as the code that does it again."""

from typing import Any

import numpy as np

import jaxfa
from jaxfa.criteria import NAMED, Criterion
from jaxfa.criteria._traced import TracedFunction
from jaxfa.diagnostics.retention import Retention
from jaxfa.display.cells import Style, counted
from jaxfa.inference.bootstrap import Bootstrap
from jaxfa.inference.jackknife import Jackknife
from jaxfa.inference.reweight import Reweighted
from jaxfa.inference.standard_errors import StandardErrors
from jaxfa.inference.uncertainty import Interval, Uncertainty
from jaxfa.models.efa.fit import METHODS, Fit
from jaxfa.models.efa.options import make_extractor
from jaxfa.results.base import numbered


def paragraph(fit: Fit, retention: Retention | None, errors: Uncertainty | None, interval: Interval | None) -> str:
    settings, noun = fit.settings, fit.settings.noun
    sentences = [f"We analysed {fit.source.description}."]
    if retention and "parallel" in retention.suggested:
        drawn = "{draws:,} {null} draws".format(**retention.settings)
        count = retention.suggested["parallel"]
        sentences.append(f"Parallel analysis ({drawn}, 95th percentile) suggested {counted(count, noun)}.")
        if retention.recommended != count:
            sentences.append(
                "Maximum likelihood fits of the numbers around that, judged by their gain in fit and by whether each "
                f"factor had three items, pointed to {retention.recommended}."
            )
    extracted = f"We extracted {counted(settings.factors, noun)}"
    sentences.append(extracted + (f" by {METHODS[settings.method]}." if noun == "factor" else "."))
    if settings.rotation and settings.factors > 1:
        kept = "keeping a local minimum that we chose" if settings.minimum else "keeping the lowest minimum"
        sentences.append(f"The rotation was {settings.rotation_fact}, from {settings.starts:,} starts, {kept}.")
    if errors and interval:
        facts = errors.report(Style(), interval.level, interval.method).facts
        source = facts.get(errors.NAME.capitalize()) or facts["Errors"]
        kind = errors.caption(interval)
        if (own := errors.method_for("phi", interval.method)) != errors.method_for("loadings", interval.method):
            kind += f" ({own} for the factor correlations)"
        sentences.append(f"The {kind} are from the {'' if 'Errors' in facts else errors.NAME + ' of '}{source}.")
    if np.isfinite(fit.indices.chi_square):
        sentences.append("The chi-square, RMSEA, TLI and CFI are those of the maximum likelihood solution.")
    return " ".join([*sentences, f"The software was jaxfa {jaxfa.__version__}."])


def call(fit: Fit, errors: Uncertainty | None, interval: Interval | None) -> str:
    """Python, in which `data` is what was analysed. A name in capitals stands for something that only the user has."""
    settings, criterion, sample = fit.settings, fit.refitter.rotator.criterion, fit.source.sample
    options: dict[str, Any] = {"method": repr(settings.method), "rotation": _expression(criterion)}
    given: dict[str, Any] = {"correlation": settings.correlation, "seed": settings.seed, "preset": settings.preset}
    if criterion:
        given |= {"oblique": settings.oblique, "normalize": settings.normalize, "starts": settings.starts}
    if settings.correlation == "mixed" and sample and "ordinal" not in sample.options:
        given["ordinal"] = list(fit.source.ordinal) or None
    usual = make_extractor(
        settings.method, fit.loadings.shape, None, {"preset": settings.preset, "dtype": settings.dtype}
    )
    tuned = {
        "extraction_starts": (settings.extraction_starts, usual.starts),
        "tolerance": (settings.tolerance, usual.limits.tolerance),
        "max_iterations": (settings.max_iterations, usual.limits.max_iterations),
        "dtype": (settings.dtype, "float64"),
    }
    given |= {name: value for name, (value, default) in tuned.items() if value != default}
    options |= {name: repr(value) for name, value in given.items() if value is not None}
    options |= (sample.options if sample else {}) | ({"optimizer": "OPTIMIZER"} if settings.optax else {})
    arguments = "".join(f"    {name}={value},\n" for name, value in options.items())
    adopted = f".adopt({settings.minimum})" if settings.minimum else ""
    if fit.labels.factors != numbered("F", settings.factors):
        adopted += f".named{tuple(fit.factors)}"
    lines = ["import jaxfa", "", f"fit = jaxfa.efa(\n    data,\n    {settings.factors},\n{arguments}){adopted}"]
    if errors is None or interval is None:
        return "\n".join([*lines, 'jaxfa.report(fit, "report.html")'])
    ending = f'jaxfa.report(errors, "report.html", level={interval.level}, method={interval.method!r})'
    return "\n".join([*lines, f"errors = {_errors(errors)}", ending])


def _errors(errors: Any) -> str:
    if isinstance(errors, StandardErrors):
        return f"jaxfa.standard_errors(fit, method={errors.method!r})"
    settings = errors.settings
    shared = f"align={settings.align!r}, start={settings.start!r}"
    if isinstance(errors, Bootstrap):
        drawn = f"seed={settings.seed}" + (", parametric=True" if errors.parametric else "")
        return f"jaxfa.bootstrap(fit, {settings.replicates}, {drawn}, {shared})"
    if isinstance(errors, Jackknife):
        groups = f"groups={settings.replicates}, seed={settings.seed}, " if errors.unit == "group" else ""
        return f"jaxfa.jackknife(fit, {groups}{shared})"
    assert isinstance(errors, Reweighted)
    fay = 1 - (errors.coefficients[0] * len(errors.coefficients)) ** -0.5 if errors.scheme == "brr" else 0
    scheme = repr(errors.scheme) if errors.scheme else f"scale={errors.coefficients.tolist()}"
    if fay > 1e-9:
        scheme += f", fay={fay:.12g}"
    return f"jaxfa.reweight(fit, {scheme}, {shared})"


def _expression(criterion: Criterion | None) -> str:
    if criterion is None:
        return "None"
    if criterion.is_sum:
        return " + ".join(f"{weight} * jaxfa.criteria.resolve({_expression(term)})" for weight, term in criterion.terms)
    if isinstance(criterion.function, TracedFunction):
        return "CRITERION"
    if repr(criterion) == repr(NAMED.get(criterion.name)):
        return repr(criterion.name)
    maker = f"jaxfa.criteria.{criterion.name.replace('-', '_')}"
    if criterion.target_of:
        return "{}({cells}, {weights})".format(
            maker, **{name: part.tolist() for name, part in criterion.parameters.items()}
        )
    return maker + repr(criterion).removeprefix(criterion.name)

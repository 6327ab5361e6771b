"""What was done, as a paragraph for a paper and as the code that does it again."""

import re

import numpy as np

import jaxfa
from jaxfa.diagnostics.retention import Retention
from jaxfa.display.cells import Style, counted
from jaxfa.inference.fit import ModelFit
from jaxfa.inference.intervals import Interval
from jaxfa.inference.uncertainty import Uncertainty
from jaxfa.results.indices import Indices

DEBIASED = (
    "They were corrected for the bias and shrinkage that sampling error causes, by jaxfa's own form of simulation and "
    "extrapolation, which refits the model 256 times with draws of that error added to the sample statistics."
)


def sentences(
    fit: ModelFit, retention: Retention | None, errors: Uncertainty | None, interval: Interval | None
) -> list[str]:
    """From the data to the intervals."""
    sentences = [f"We analysed {fit.source.description}."]
    if retention and "parallel" in retention.suggested:
        drawn = "{draws:,} {null} draws".format(**retention.settings)
        count = retention.suggested["parallel"]
        sentences.append(f"Parallel analysis ({drawn}, 95th percentile) suggested {counted(count, 'factor')}.")
        if retention.recommended != count:
            sentences.append(
                "Maximum likelihood fits of the numbers around that, judged by their gain in fit and by whether each "
                f"factor had three items, pointed to {retention.recommended}."
            )
    sentences += fit.methods()
    if errors and interval:
        facts = errors.report(Style(), interval.level, interval.method).facts
        source = facts.get(errors.NAME.capitalize()) or facts["Errors"]
        kind = errors.caption(interval)
        sentences.append(f"The {kind} are from the {'' if 'Errors' in facts else errors.NAME + ' of '}{source}.")
        sentences += [f"The priors were {facts['Priors']}."] if "Priors" in facts else []
        sentences += [DEBIASED] if errors.method_for("loadings", interval.method) == "debiased" else []
    return sentences


def of_fit(fit: ModelFit, indices: object) -> list[str]:
    if not isinstance(indices, Indices) or np.isnan(indices.chi_square):
        return []
    sentence = f"The type of chi-square test was: {indices.basis}. We also judged fit by the CFI, TLI, RMSEA and SRMR"
    kind = (
        "ordinal items"
        if fit.source.ordinal
        else "incomplete data"
        if fit.source.missing == "fiml"
        else "non-normal data"
    )
    return [f"{sentence}, the first three in their robust forms for {kind}." if indices.robust else f"{sentence}."]


def of_scales(fit: ModelFit, reliability: object, validity: object) -> list[str]:
    omega = "omega, that of the observed sum" if fit.source.ordinal else "omega"
    found = [f"Reliability was estimated by alpha and {omega}."] if reliability else []
    measures = "the average variance extracted" + " and the heterotrait-monotrait ratio" * (len(fit.factors) > 1)
    return [*found, f"Validity was assessed by {measures}."] if validity else found


def paragraph(sentences: list[str]) -> str:
    """With a criterion's parameters in words, and not as a call."""

    def in_words(call: re.Match) -> str:
        return f" ({re.sub(r'[.]0(?![0-9])', '', call[1]).replace('=', ' of ')})"

    text = re.sub(r"(?<=\w)\((\w+=[^()]*)\)", in_words, " ".join(sentences))
    return f"{text} The software was jaxfa {jaxfa.__version__}."


def call(fit: ModelFit, errors: Uncertainty | None, interval: Interval | None) -> str:
    lines = ["import jaxfa", "", f"fit = {fit.call()}"]
    if errors is None or interval is None:
        return "\n".join([*lines, 'jaxfa.report(fit, "report.html")'])
    ending = f'jaxfa.report(errors, "report.html", level={interval.level}, method={interval.method!r})'
    return "\n".join([*lines, f"errors = {errors.call()}", ending])

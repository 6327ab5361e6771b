"""What was done, as a paragraph for a paper and as the code that does it again."""

import jaxfa
from jaxfa.diagnostics.retention import Retention
from jaxfa.display.cells import Style, counted
from jaxfa.inference.fit import ModelFit
from jaxfa.inference.intervals import Interval
from jaxfa.inference.uncertainty import Uncertainty

DEBIASED = (
    "The debiasing is jaxfa's own, a form of simulation and extrapolation (Cook and Stefanski, 1994): the model was "
    "fitted again with 64 draws of the sampling error added to the sample statistics and taken from them, at 1 and 0.7 "
    "times their size. Those fits gave each estimate's bias b, the ratio r by which a bias fades with the size, and "
    "the factor s by which a change is shrunk. The interval is centred on the estimate less b r³, and its half-width "
    "is divided by s, or by s² for the bootstrap, and widened for the doubt in the bias."
)


def paragraph(fit: ModelFit, retention: Retention | None, errors: Uncertainty | None, interval: Interval | None) -> str:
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
    return " ".join([*sentences, f"The software was jaxfa {jaxfa.__version__}."])


def call(fit: ModelFit, errors: Uncertainty | None, interval: Interval | None) -> str:
    lines = ["import jaxfa", "", f"fit = {fit.call()}"]
    if errors is None or interval is None:
        return "\n".join([*lines, 'jaxfa.report(fit, "report.html")'])
    ending = f'jaxfa.report(errors, "report.html", level={interval.level}, method={interval.method!r})'
    return "\n".join([*lines, f"errors = {errors.call()}", ending])

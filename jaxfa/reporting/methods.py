"""What was done, as a paragraph for a paper and as the code that does it again."""

import jaxfa
from jaxfa.diagnostics.retention import Retention
from jaxfa.display.cells import Style, counted
from jaxfa.inference.fit import ModelFit
from jaxfa.inference.intervals import Interval
from jaxfa.inference.uncertainty import Uncertainty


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
        if (own := errors.method_for("phi", interval.method)) != errors.method_for("loadings", interval.method):
            kind += f" ({own} for the factor correlations)"
        sentences.append(f"The {kind} are from the {'' if 'Errors' in facts else errors.NAME + ' of '}{source}.")
    return " ".join([*sentences, f"The software was jaxfa {jaxfa.__version__}."])


def call(fit: ModelFit, errors: Uncertainty | None, interval: Interval | None) -> str:
    lines = ["import jaxfa", "", f"fit = {fit.call()}"]
    if errors is None or interval is None:
        return "\n".join([*lines, 'jaxfa.report(fit, "report.html")'])
    ending = f'jaxfa.report(errors, "report.html", level={interval.level}, method={interval.method!r})'
    return "\n".join([*lines, f"errors = {errors.call()}", ending])

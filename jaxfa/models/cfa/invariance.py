"""Testing whether a scale measures the same thing in several groups."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from jaxfa.errors import InputError, choice, random_seed, refuse_given, warn_once, whole_number
from jaxfa.inference.run import Run, RunOptions
from jaxfa.limits import MOST_REPLICATES
from jaxfa.models.cfa.equality import Equality
from jaxfa.models.cfa.ladder import Invariance
from jaxfa.models.cfa.multigroup import MultiGroup
from jaxfa.models.cfa.permutation import Shuffles
from jaxfa.models.cfa.problem import ModelOptions, Problem
from jaxfa.models.cfa.syntax import quoted

# What each step holds equal, beyond what those before it do.
STEPS = {
    "configural": "",
    "thresholds": "thresholds",
    "metric": "loadings",
    "scalar": "intercepts",
    "strict": "residuals",
}
BINARY = "The loading of a binary item cannot be tested apart from its threshold, so both join at the scalar step."
NO_STRICT = "There is no strict step, since residual variances are not parameters with parameterization='delta'."


def invariance(
    model: str,
    data: Any,
    *,
    group: Any,
    partial: str | Sequence[str] | None = None,
    through: str = "strict",
    permutations: int | None = None,
    seed: int | None = None,
    progress: bool | None = None,
    **options: Unpack[ModelOptions],
) -> Invariance:
    """Fit the ladder of measurement invariance, and test each step against the one before it.

    The steps are configural, metric, scalar and strict. For ordinal items, equal thresholds come second.

    Args:
        group: The name of the column that holds each row's group, or a label for each row.
        partial: Parameters that may differ at every step, such as `"x3 ~ 1"`, `"visual =~ x2"` or `"x1 | t2"`.
        through: The last step to fit.
        permutations: Shuffle the groups' labels this many times, for p-values that need no large sample.
        seed, progress: For those shuffles.
        options: As for `cfa`.

    >>> import jaxfa
    >>> pupils = jaxfa.example("holzinger9_schools")
    >>> steps = invariance("visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6", pupils, group="school")
    >>> steps.table["df"].to_dict()
    {'configural': 16, 'metric': 20, 'scalar': 24, 'strict': 30}
    """
    if group is None:
        raise InputError("Invariance is across groups. Give group the name of a column, or a label for each row.")
    last, exceptions = choice("through", through, list(STEPS)[1:]), Equality.checked(None, partial).partial
    if permutations is None:
        refuse_given("a test without permutations", seed=seed, progress=progress)
    else:
        permutations = whole_number("permutations", permutations, 1, MOST_REPLICATES)
    problem = Problem.checked(model, data, group, options)
    shuffles = None
    if permutations:
        run = Run.of(RunOptions(device=options.get("device"), progress=progress))
        shuffles = Shuffles.checked(problem.statistics, permutations, random_seed(seed or 0), run)
    fits, remarks = _ladder(problem, exceptions, last)
    result = Invariance(fits, remarks, shuffles.of(fits) if shuffles else None)
    warn_once(result.problems)
    return result


def _ladder(problem: Problem, partial: tuple[str, ...], last: str) -> tuple[dict[str, MultiGroup], tuple[str, ...]]:
    """A step that would constrain nothing is left out. The first that cannot be tested ends the ladder."""
    cuts, is_delta = problem.rules.cuts, problem.settings.parameterization == "delta"
    if last == "thresholds" and not cuts:
        raise InputError("Only ordinal items have thresholds. Set correlation='polychoric', or choose a later step.")
    of_binary = tuple(
        f"{quoted(factor)} =~ {quoted(name)}"
        for factor, names in problem.written[0].indicators.items()
        for name in names
        if cuts.get(name) == 1
    )
    if of_binary and not is_delta:  # where an item's scale stays fixed, only then is the strict step nested
        problem = replace(problem, rules=problem.rules._replace(theta=True))
    fits: dict[str, Any] = {}
    kinds: list[str] = []
    remarks = [BINARY] * bool(of_binary)
    for name in list(STEPS)[: list(STEPS).index(last) + 1]:
        if name == "thresholds" and not cuts:
            continue
        if name == "strict" and is_delta:
            remarks.append(NO_STRICT)
            break
        kinds += filter(None, [STEPS[name]])
        if name == "metric" and of_binary and problem.written[0].blocks:  # whose loadings can have no exception
            continue
        equality = Equality(tuple(kinds), partial + of_binary * (name == "metric"))
        if fits and problem.specified(equality).free >= [*fits.values()][-1].specifications.free:
            remarks.append(f"There is no {name} step, since here it would fit exactly as the one before it does.")
            continue
        fit = problem.fitted(equality)
        if not fit.has_tests:
            failure = f"The {name} model cannot be tested. {fit.notes[-1]}"
            if not fits:
                raise InputError(f"{failure} Fit the model to each group alone, to find where it fails.")
            warn_once((failure,), converged=fit.converged)
            return fits, (*remarks, failure)
        fits[name] = fit
    return fits, tuple(remarks)

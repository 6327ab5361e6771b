"""A criterion as the Python that makes it."""

from jaxfa.criteria import NAMED, Criterion
from jaxfa.criteria._traced import TracedFunction


def expression(criterion: Criterion | None) -> str:
    if criterion is None:
        return "None"
    if criterion.is_sum:
        return " + ".join(f"{weight} * jaxfa.criteria.resolve({expression(term)})" for weight, term in criterion.terms)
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

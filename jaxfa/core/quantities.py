"""What follows from a pattern and its factor correlations, for one solution or a stack, in JAX or NumPy."""

from jaxfa.linalg import AnyArray

DERIVED = ("loadings", "phi", "structure", "communalities", "variance")


def derive(quantity: str, loadings: AnyArray, phi: AnyArray) -> AnyArray:
    """`"variance"` is `diag(Phi L'L)`, which sums to the sum of the communalities."""
    if quantity in ("loadings", "phi"):
        return loadings if quantity == "loadings" else phi
    structure = loadings @ phi
    if quantity == "structure":
        return structure
    return (loadings * structure).sum(axis={"communalities": -1, "variance": -2}[quantity])

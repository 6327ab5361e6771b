"""Running a user's own JAX function over resamples or a stack, in the way that jaxfa runs its own."""

from collections.abc import Callable
from typing import Any, Unpack

import jax
import numpy as np

from jaxfa import batch
from jaxfa.errors import InputError, choice, known_options, random_seed, whole_number
from jaxfa.inference.run import Run, RunOptions
from jaxfa.limits import MOST_REPLICATES, require_memory
from jaxfa.matrices.estimation import precision
from jaxfa.matrices.source import load


def map_resamples(
    function: Callable[[Any], Any],
    data: Any,
    replicates: int = 2000,
    *,
    seed: int = 0,
    given: str = "weights",
    **options: Unpack[RunOptions],
) -> Any:
    """Your function of one bootstrap resample, for each of many. They are those that `bootstrap` draws with this seed.

    Args:
        function: A JAX function that returns arrays, or any pytree of them.
        data: Rows, the result of `correlate`, or a fit. The last two bring their weights, clusters and strata.
        given: What the function takes: the `"weights"` of the rows analysed, or the resample's `"moments"`, which are
            those of `jaxfa.core` and are formed much sooner than your function could.
        options: `device`, `threads`, `chunk_size` and `progress`, as for `bootstrap`.

    Returns:
        The function's results as NumPy arrays, with the replicates on a first axis.

    >>> import jaxfa
    >>> data = jaxfa.example("holzinger9")
    >>> first = data["x1"].to_numpy()
    >>> map_resamples(lambda weights: weights @ first / weights.sum(), data).std().round(2).item()
    0.07
    """
    source = load(data, None, data.source.dtype if hasattr(data, "source") else precision(None), {})
    resamples, count = source.resamples(random_seed(seed)), whole_number("replicates", replicates, 1, MOST_REPLICATES)
    if choice("given", given, ("weights", "moments")) == "weights":
        return _mapped(function, lambda numbers: (resamples.weights(numbers),), count, source.dtype, options)
    _ = source.moments  # which refuses too many variables
    return _mapped(function, lambda numbers: (resamples.moments(numbers),), count, source.dtype, options)


def map_stack(function: Callable[..., Any], *stacks: Any, dtype: Any = None, **options: Unpack[RunOptions]) -> Any:
    """`jax.vmap(function)(*stacks)`, in chunks on every core or device, and as NumPy arrays.

    Each stack is an array, or a pytree of them, with the problems on its first axis: row weights of your own, say, or
    data sets. `dtype` is as for `efa`, and the options are as for `map_resamples`.

    >>> map_stack(lambda matrix: matrix.trace(), np.ones((3, 2, 2)))
    array([2., 2., 2.])
    """
    arrays = jax.tree.map(np.asarray, stacks, is_leaf=lambda part: isinstance(part, list))
    lengths = {leaf.shape[:1] for leaf in jax.tree.leaves(arrays)}
    if len(lengths) != 1 or lengths & {(), (0,)}:
        raise InputError("Give one or more stacks of arrays, all with the same number of problems on their first axis.")
    return _mapped(
        function, lambda numbers: batch.take(arrays, numbers), batch.length(arrays), precision(dtype), options
    )


def _mapped(
    function: Callable, arguments: Callable[[np.ndarray], tuple], count: int, dtype: str, options: RunOptions
) -> Any:
    known_options(options, RunOptions)
    if not callable(function):
        raise InputError(f"The first argument is a function of one problem, not {function!r}.")
    first = batch.cast(batch.take(arguments(np.arange(1)), 0), dtype)
    try:
        with jax.enable_x64(dtype == "float64"):
            own, constants = batch.OwnFunction.traced(function, first)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        raise InputError(
            f"JAX cannot trace the function ({type(error).__name__}). Use jax.numpy in place of numpy or math, "
            "and jax.numpy.where in place of `if` or a boolean index."
        ) from error
    if not (size := own.result_size):
        raise InputError("The function must return a number, an array, or a tuple or dict of them.")
    require_memory(8 * size * count, "Keeping these results", count, "of them")
    layout = own.layout(dtype)

    def work(numbers: np.ndarray) -> Any:
        return batch.apply(own, (batch.cast(arguments(numbers), dtype),), (constants,), layout)

    return Run.of(options, count * size).map(work, np.arange(count), layout, "Problems")

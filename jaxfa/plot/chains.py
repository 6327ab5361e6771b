"""Plots of a posterior's chains."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxfa.errors import InputError, choice, listed
from jaxfa.inference.posterior.export import flattened
from jaxfa.inference.posterior.result import Posterior
from jaxfa.plot import canvas
from jaxfa.plot.canvas import BLUE, GREY, VERMILION


def trace(posterior: Any, quantity: str | None = None, cell: Any = None, *, ax: Axes | None = None) -> Axes:
    """One cell's draws, with the chains end to end. Chains that have mixed look alike, and have the same mean.

    Args:
        quantity: By default the first, which is `"loadings"` for an exploratory model.
        cell: A row of `posterior.to_frame(quantity)`, such as `("x1", "F2")`. By default, that of the largest R-hat.
    """
    posterior = canvas.expect(posterior, Posterior, "posterior")
    labels = posterior.fit.labels
    quantity = choice("quantity", quantity or labels.QUANTITIES[0], labels.QUANTITIES)
    cells, rhats = labels.cells(quantity), getattr(posterior.rhat, quantity).ravel()
    names = [str(name) for name in flattened(cells)]
    if cell is None:
        place = int(np.nan_to_num(rhats).argmax())
    elif (wanted := " ".join(map(str, cell)).strip() if isinstance(cell, tuple) else str(cell)) in names:
        place = names.index(wanted)
    else:
        raise InputError(f"The {quantity} have no cell {cell!r}. They have {listed(names)}.")
    chains, ax = posterior.by_chain(quantity), canvas.canvas(ax, 7, 3)
    length = chains.shape[1]
    for number, draws in enumerate(chains.reshape(len(chains), length, -1)[..., place]):
        across = number * length + np.arange(length)
        ax.plot(across, draws, color=GREY if number % 2 else BLUE, linewidth=0.4, rasterized=True)
        ax.hlines(np.nanmean(draws), across[0], across[-1], color=VERMILION, linewidth=1.5, zorder=3)
    ax.margins(x=0)
    ax.set(xlabel="Draws, chain after chain, with each chain's mean", ylabel=quantity.capitalize())
    ax.set_title(canvas.label(names[place]) + ("" if np.isnan(rhats[place]) else f": R-hat {rhats[place]:.3f}"))
    return ax

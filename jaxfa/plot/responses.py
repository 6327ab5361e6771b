"""How the answers depend on the factors, in an item or a latent class model."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from jaxfa.models.ifa.fit import ItemFit
from jaxfa.models.lcfa.fit import ClassFit
from jaxfa.plot import canvas
from jaxfa.plot.canvas import BLUE, GREY, VERMILION

MOST_NAMED = 5  # of the items' curves
MARKERS, COLOURS = "osD^v<>ph", (BLUE, VERMILION, "#009E73", "#CC79A7", GREY)


def information(fit: Any, factor: str | int = 1, *, ax: Axes | None = None) -> Axes:
    """Where on a factor the test and each item measure most precisely. The most informative items are named."""
    curves = canvas.expect(getattr(fit, "fit", fit), ItemFit, "ifa").information(factor)
    ax = canvas.canvas(ax, 6.4, 4)
    ax.plot(curves.index, curves.sum(axis="columns"), color="black", linewidth=2, label="Test")
    named = curves.max().nlargest(MOST_NAMED).index
    for name, colour, marker in zip(named, COLOURS, MARKERS, strict=False):
        ax.plot(curves[name], color=colour, marker=marker, markevery=[curves[name].argmax()], label=canvas.label(name))
    for name in curves.columns.difference(named):
        ax.plot(curves[name], color=GREY, linewidth=0.5, alpha=0.6, zorder=1)
    ax.margins(x=0)
    ax.set(xlabel=f"{canvas.label(curves.index.name)}, in standard deviations", ylabel="Information", ylim=(0, None))
    lines = ax.lines[: len(named) + 1]  # by name, since matplotlib would hide a label that starts with _
    ax.legend(lines, [str(line.get_label()) for line in lines], frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def profiles(fit: Any, factor: str | int = 1, *, ax: Axes | None = None) -> Axes:
    """Each category's probability at each level of a factor, or a variable's mean in its own standard deviations."""
    fit = canvas.expect(getattr(fit, "fit", fit), ClassFit, "lcfa")
    factor = fit.factors[fit.place_of(factor)]
    table, sizes = fit.to_frame("profiles"), fit.to_frame("level_probabilities").squeeze()
    counts = np.array([len(values) for values in fit.columns.categories])
    owners = np.arange(len(counts)).repeat(counts.clip(1))
    is_mean, (means, deviations) = counts[owners] == 0, fit.source.scaling[1:]
    table[is_mean] = (table[is_mean] - means[owners[is_mean], None]) / deviations[owners[is_mean], None]
    is_shown = (counts[owners] != 2) | (np.diff(owners, append=-1) != 0)  # the second of two categories tells all
    table, owners, rows = table[is_shown], owners[is_shown], int(is_shown.sum())

    ax = canvas.canvas(ax, 5.6 + canvas.margin(table.index, rows), canvas.height(rows))
    levels = [name for name in table.columns if name.rpartition("=")[0] == factor]
    ax.hlines(range(rows), table[levels].min(axis=1), table[levels].max(axis=1), color=GREY, linewidth=0.6)
    for level, colour, marker in zip(levels, cycle(COLOURS), cycle(MARKERS)):
        ax.plot(table[level], range(rows), marker, color=colour, label=f"{level} ({sizes[level]:.0%})")
    for owner in range(0, len(counts), 2):
        own = np.flatnonzero(owners == owner)
        ax.axhspan(own[0] - 0.5, own[-1] + 0.5, color=canvas.PALE, linewidth=0, zorder=0)
    ax.set_yticks(range(rows), map(canvas.label, table.index), fontsize=canvas.type_size(rows))
    ax.tick_params(axis="y", length=0)
    kinds = ["probability"] * bool(counts.any()) + ["standardised mean"] * bool(is_mean.any())
    ax.set(xlabel=", or ".join(kinds).capitalize(), ylim=(rows - 0.5, -0.5))
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax

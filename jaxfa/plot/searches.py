"""Plots of the searches for a number of factors and for a rotation."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator, PercentFormatter

from jaxfa.diagnostics.retention import Retention
from jaxfa.errors import InputError
from jaxfa.plot import canvas
from jaxfa.plot.canvas import BLUE, GREY, VERMILION
from jaxfa.simulation.path import RotationPath

MOST_MINIMA = 20


def scree(retention: Any, *, ax: Axes | None = None) -> Axes:
    """The eigenvalues, against the band of those that parallel analysis drew."""
    found, ax = canvas.expect(retention, Retention, "retention"), canvas.canvas(ax, 6.4, 3.8)
    reduced, kept = found.settings["parallel"] == "factors", found.suggested.get("parallel")
    values = found.table["reduced" if reduced else "eigenvalue"].dropna().loc[: max(25, 2 * (kept or 25))]
    ax.plot(values.index, values, "o-", color=BLUE, markersize=4, markerfacecolor="white", label="Observed")
    if kept is not None and found.null_eigenvalues is not None:
        quantile = found.settings["quantile"]
        low, high = np.quantile(found.null_eigenvalues[:, : len(values)], [1 - quantile, quantile], axis=0)
        ax.plot(values.index[:kept], values.iloc[:kept], "o", color=BLUE, markersize=4, label=f"Beyond chance ({kept})")
        ax.fill_between(values.index, low, high, color=VERMILION, alpha=0.25, linewidth=0)
        ax.plot(values.index, high, "--", color=VERMILION, linewidth=1, label=f"Without factors ({quantile:.0%})")
    ax.axhline(0 if reduced else 1, color=GREY, linewidth=0.6, linestyle=":")
    ax.set(xlabel="Number", ylabel="Reduced eigenvalue" if reduced else "Eigenvalue")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return ax


def minima(fit: Any, *, ax: Axes | None = None) -> Axes:
    """The lowest minima of the rotation: the value of each, and the share of the starts that ended there."""
    solution: Any = canvas.solution_of(fit)
    if not (shown := getattr(solution, "minima", ())[:MOST_MINIMA]):
        raise InputError("This result has no minima: it was not rotated, did not converge, or was loaded from a file.")
    ax = canvas.canvas(ax, 6.4, canvas.height(len(shown)) + 0.3)
    colours = [VERMILION if place == solution.settings.minimum else BLUE for place in range(len(shown))]
    bars = ax.barh(range(len(shown)), [minimum.share for minimum in shown], 0.7, color=colours)
    notes = [
        f"congruence {canvas.brief(minimum.congruence)}" if place else "lowest" for place, minimum in enumerate(shown)
    ]
    ax.bar_label(bars, notes, padding=3, fontsize=8)
    ax.set_yticks(range(len(shown)), [f"{minimum.criterion:.6g}" for minimum in shown], fontsize=9)
    among = f" (lowest {len(shown)} of {len(solution.minima)})" if len(shown) < len(solution.minima) else ""
    ax.set(
        xlabel=f"Share of {solution.settings.starts:,} starts",
        ylabel=f"Criterion{among}",
        ylim=(len(shown) - 0.4, -0.6),
    )
    ax.set_xlim(0, 1.3 * max(minimum.share for minimum in shown))
    ax.set_xticks([tick for tick in ax.get_xticks() if tick <= min(1, ax.get_xlim()[1])])
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def path(rotation_path: Any, *, named: int = 4, ax: Axes | None = None) -> Axes:
    """Every loading along a rotation path, with the names of those that move most. A band marks a jump."""
    found, ax = canvas.expect(rotation_path, RotationPath, "rotation_path"), canvas.canvas(ax, 6.8, 4.2)
    frame, values = found.to_frame(), found.values
    lines = np.stack(np.broadcast_arrays(values, frame.to_numpy().T), axis=-1)
    ax.add_collection(LineCollection(lines, colors=GREY, linewidths=0.6, alpha=max(0.08, min(0.5, 40 / len(lines)))))  # type: ignore[arg-type]
    moving_most = (frame.max() - frame.min()).nlargest(named).index
    for cell, dashes in zip(moving_most, cycle(["-", "--", "-.", ":"])):
        ax.plot(values, frame[cell], dashes, color=BLUE, label=" {} on {}".format(*map(canvas.label, cell)))
    for number, place in enumerate(np.flatnonzero(found.jumps)):
        name = None if number else " A jump"
        ax.axvspan(values[place - 1], values[place], color=VERMILION, alpha=0.18, linewidth=0, label=name)
    if values.min() > 0 and values.max() > 20 * values.min():
        ax.set_xscale("log")
    ax.autoscale_view()
    ax.set(xlabel=canvas.label(found.parameter), ylabel="Loading", xlim=(values.min(), values.max()))
    ax.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
    return ax

"""Each plot."""

from dataclasses import replace
from itertools import combinations

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxfa
from jaxfa import plot
from tests.support import HOSTILE, NINE, assert_close, quietly


def plots_of(data, factors):
    fit = quietly(jaxfa.efa, data, factors)
    boot = quietly(jaxfa.bootstrap, fit, 50, start="warm")
    return {
        **dict.fromkeys([plot.loadings, plot.residuals, plot.minima, plot.diagram], fit),
        **dict.fromkeys([plot.intervals, plot.factors, plot.stability], boot),
        plot.scree: jaxfa.retention(data, draws=20),
        plot.influence: quietly(jaxfa.jackknife, fit, start="warm"),
        plot.path: jaxfa.rotation_path(fit, "oblimin", gamma=[-1, 0]),
    }


@pytest.mark.filterwarnings("ignore:Glyph", "error:constrained_layout")
@pytest.mark.parametrize("factors", [1, 3])
def test_every_plot_draws_on_the_axes_given_whatever_the_names(factors):
    for draw, result in plots_of(NINE.set_axis(HOSTILE, axis="columns"), factors).items():
        ax = Figure((9, 9), layout="constrained").add_subplot()
        assert draw(result, ax=ax) is ax
        ax.figure.draw_without_rendering()  # a name taken for mathematics would fail here
        assert ax.has_data() or ax.texts


def test_plots_show_the_results_numbers():
    fit = jaxfa.efa(NINE, 3)
    boot, found = jaxfa.bootstrap(fit, 50), jaxfa.retention(NINE)
    heat, spans, scree = plot.loadings(fit), plot.intervals(boot), plot.scree(found)
    order = [fit.variables.index(name.get_text()) for name in heat.get_yticklabels()]
    assert_close(heat.images[0].get_array(), fit.loadings[order])
    home = (order, np.abs(fit.loadings[order]).argmax(axis=1))
    ends = np.array(spans.collections[0].get_segments())[..., 0]
    assert_close(ends.T, [boot.interval().lower.loadings[home], boot.interval().upper.loadings[home]])
    assert_close(scree.lines[0].get_ydata(), fit.eigenvalues)
    written = {text.get_text() for text in plot.diagram(jaxfa.higher_order(fit)).texts}
    assert {"G1", "F1", "x1", ".89", ".63"} <= written
    mpl.pyplot.close("all")


@pytest.mark.parametrize("factors", [5, 7])
def test_a_diagram_shows_each_correlation_clear_of_the_rest_or_says_that_it_does_not(factors):
    fit = jaxfa.rotate(np.kron(np.eye(factors), np.full((3, 1), 0.7)), "none")
    fit = replace(fit, phi=np.corrcoef(np.random.default_rng(0).normal(size=(factors, 12))))
    ax = plot.diagram(fit)
    ax.figure.draw_without_rendering()
    *labels, note = ax.texts
    boxes = [label.get_window_extent() for label in labels]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    drawn = len(labels) - factors - 2 * len(fit.variables)
    assert drawn + note.get_text().replace("\n", " ").count(" with ") == factors * (factors - 1) // 2
    mpl.pyplot.close("all")


def test_a_plot_of_the_wrong_result_says_which_it_takes():
    with pytest.raises(jaxfa.InputError, match="result of bootstrap"):
        plot.stability(jaxfa.efa(NINE, 3))


def test_plots_of_groups_show_each_groups_numbers():
    model = "visual =~ x1 + x2 + x3; textual =~ x4 + x5 + x6"
    fit = jaxfa.cfa(model, jaxfa.example("holzinger9_schools"), group="school", equal=["loadings", "intercepts"])
    loadings, ax = fit.parameters.query("op == '=~'"), plot.groups(fit)
    assert_close(np.concatenate([line.get_xdata() for line in ax.lines[:2]]), loadings["std_all"])
    assert_close(np.array(ax.collections[1].get_segments())[..., 0], loadings[["std_lower", "std_upper"]][6:])
    assert [name.get_text() for name in ax.get_legend().texts] == ["Pasteur", "Grant-White"]
    assert_close(plot.latent_means(fit).lines[0].get_xdata(), fit.mean_differences["d"])
    of_x1 = " / ".join(f"{value:.2f}"[1:] for value in loadings.query("rhs == 'x1'")["std_all"])
    assert of_x1 in {text.get_text() for text in plot.diagram(fit).texts}
    with pytest.raises(jaxfa.InputError, match=r"fit.groups\[label\]"):
        plot.residuals(fit)
    mpl.pyplot.close("all")


def test_a_diagram_has_the_regressions_and_only_the_major_loadings_of_a_block():
    fit = jaxfa.cfa('efa("a")*f1 + efa("a")*f2 =~ x1 + x2 + x3 + x4 + x5 + x6; f1 + f2 ~ x9', NINE)
    rows = fit.parameters.query("lhs != rhs and op != '~1'")
    shown = rows[(rows["op"] != "=~") | (rows["std_all"].abs() >= 0.3)]
    *labels, note = (text.get_text() for text in plot.diagram(fit).texts)
    assert sorted(labels) == sorted([*fit.variables, *fit.factors, *map(plot.canvas.brief, shown["std_all"])])
    assert "loadings below .30" in note.replace("\n", " ")
    assert "x9" not in [name.get_text() for name in plot.loadings(fit).get_yticklabels()]
    assert plot.residuals(fit).get_yticklabels()[-1].get_text() == "x9"
    assert fit.to_markdown(table="pattern").count("**0.") == (shown["op"] == "=~").sum()
    mpl.pyplot.close("all")

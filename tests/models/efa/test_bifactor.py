"""Whatever takes a fit follows a bifactor rotation."""

import numpy as np
import pytest

import jaxfa
from jaxfa import criteria
from tests.support import assert_close, draw, exact_sample, implied

NAMES = [f"y{item}" for item in range(14)]
# Three groups of four, an item of the general factor alone, and one of two groups.
# If a group's loadings were proportional to its general ones, fewer factors would fit as well.
GENERAL = [0.45, 0.55, 0.65, 0.75] * 3 + [0.6, 0.5]
SPECIFIC = np.kron(np.diag([1, 0.95, 0.9]), [[0.7], [0.62], [0.52], [0.42]])
PATTERN = np.c_[GENERAL, np.r_[SPECIFIC, [[0, 0, 0], [0.5, 0.45, 0]]]]
DATA = exact_sample(implied(PATTERN), 1000, NAMES)
GROUPS = [NAMES[:4], NAMES[4:8], NAMES[8:12]]


def own_bifactor(loadings):
    squares = loadings[:, 1:] ** 2 + 0.01
    return (squares.prod(axis=1) ** (1 / squares.shape[1])).sum()


ROTATIONS = {"named": "bi-geomin", "target": criteria.target(PATTERN != 0), "own": own_bifactor}


@pytest.fixture(scope="module", params=[*ROTATIONS, "loaded"])
def fit(request, tmp_path_factory):
    fit = jaxfa.efa(DATA, 4, rotation=ROTATIONS.get(request.param, "bi-geomin"), oblique=False)
    if request.param != "loaded":
        return fit
    jaxfa.save(fit, path := tmp_path_factory.mktemp("saved") / "fit.json")
    return jaxfa.load(path)


def test_items_are_assigned_flagged_and_sorted_among_the_group_factors(fit):
    assert list(jaxfa.assign(fit).scales.values()) == [NAMES[:13], *GROUPS]
    assert fit.indices.flags == {"weak_factors": [], "cross_loading": ["y13"], "loading_nowhere": []}
    order = [name for name in fit.to_frame(sort=True).index if name not in ("y12", "y13")]
    assert [set(order[first : first + 4]) for first in (0, 4, 8)] == list(map(set, GROUPS))
    assert_close(jaxfa.scores(fit, method="unit").weights.sum(axis=0), [14, 5, 4, 4])


def test_the_confirmatory_model_is_a_bifactor_one(fit):
    assert_close(jaxfa.cfa(fit.to_syntax(), DATA, std_lv=True).loadings, PATTERN)


def test_group_factors_may_correlate_with_each_other_but_not_with_the_general_one():
    lines = jaxfa.efa(DATA, 4, rotation="bi-geomin").to_syntax().splitlines()
    assert lines[4:] == ["F1 ~~ 0*F2", "F1 ~~ 0*F3", "F1 ~~ 0*F4"]


def test_refinement_drops_only_the_item_of_two_groups_and_keeps_the_names():
    names = ["general", "a", "b", "c"]
    short = jaxfa.refine(jaxfa.efa(DATA, 4, rotation="bi-geomin", oblique=False).named(*names))
    assert short.dropped == ["y13"]
    assert short.scales == dict(zip(names, [NAMES[:13], *GROUPS], strict=True))


def test_an_item_keeps_its_factor_whether_or_not_it_loads_more_on_the_general_one():
    fit = jaxfa.efa(draw(implied(PATTERN), 2000), 4, rotation="bi-geomin", oblique=False)
    for keep in (True, False):
        assert jaxfa.bootstrap(fit, 64, start="warm", keep=keep).item_stability[:12].min() > 0.95


def test_an_echelon_target_is_no_bifactor_one():
    assert criteria.target(np.tri(14, 4, dtype=bool)).general_factor is None

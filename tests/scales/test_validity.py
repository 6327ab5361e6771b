"""Validity, reflected factors, and sum and mean scores."""

import json

import numpy as np
import pandas as pd
import pytest

import jaxfa
from jaxfa.cli.main import main
from tests.support import ITEMS, NINE, PHI, THREE, VALIDATION, assert_close, exact_sample, implied, quietly

RESPONSES = jaxfa.Population(np.kron(np.eye(3), [[0.8], [0.8], [-0.7]]), PHI).sample(301)
RATINGS = pd.DataFrame(RESPONSES + 3, columns=[f"V{item + 1}" for item in range(9)]).round().clip(1, 5)


@pytest.mark.parametrize(
    ("case", "data", "correlation"), [("validity", NINE, "pearson"), ("ordinal_validity", ITEMS, "polychoric")]
)
def test_validity_matches_semtools(case, data, correlation):
    found = jaxfa.validity(jaxfa.cfa(THREE, data, correlation=correlation))
    for name, expected in VALIDATION[case].items():
        assert_close(getattr(found, name), expected, 2e-4)
    assert np.isnan([found.ecv, found.puc]).all()
    assert "The AVE is below 0.5 for 'visual', 'speed'" in str(found)


def test_a_bifactor_model_has_its_known_ecv_puc_and_h():
    pattern = np.c_[np.full(9, 0.6), np.kron(np.eye(3), np.full((3, 1), 0.4))[:, 1:]]
    model = f"g =~ {' + '.join(NINE)}; t =~ x4 + x5 + x6; s =~ x7 + x8 + x9"
    found = jaxfa.validity(jaxfa.cfa(model, exact_sample(implied(pattern), 301, NINE.columns), orthogonal=True))
    general, group = 9 * 0.36 / 0.64, 3 * 0.16 / 0.84
    assert_close([found.ecv, found.puc], [3.24 / 4.2, 30 / 36], 1e-5)
    assert_close(found.h, np.array([general, group, group]) / (1 + np.array([general, group, group])), 1e-5)


def test_the_errors_of_validity_are_those_of_fresh_fits_to_the_resamples():
    boot = jaxfa.bootstrap(jaxfa.cfa(THREE, NINE), 12)
    found = jaxfa.validity(boot)
    fresh = [jaxfa.validity(quietly(jaxfa.cfa, THREE, NINE.iloc[boot.rows(b)])) for b in np.flatnonzero(boot.kept)]
    lower, upper, *_ = found.interval()
    for name in ("ave", "composite_reliability", "htmt"):
        assert_close(getattr(found.se, name), np.std([getattr(one, name) for one in fresh], axis=0, ddof=1), 1e-3)
        assert (getattr(lower, name) <= getattr(found, name)).all()
        assert (getattr(found, name) <= getattr(upper, name)).all()
    assert "95% intervals from 12 replicates" in str(found)


@pytest.mark.parametrize("rotation", ["oblimin", jaxfa.criteria.target(np.kron(np.eye(3), np.full((3, 1), 0.7)))])
def test_everything_follows_a_reflected_factor(rotation, tmp_path):
    fit, signs = jaxfa.efa(NINE, 3, rotation=rotation), np.array([1, -1, 1])
    turned = fit.reflected("F2")
    assert_close(turned.loadings, fit.loadings * signs)
    assert_close(turned.unrotated @ turned.rotation_matrix, turned.structure)
    assert_close(turned.reflected(2).phi, fit.phi)
    assert_close(jaxfa.scores(turned).values, jaxfa.scores(fit).values * signs)
    assert_close(turned.scale_keys(), fit.scale_keys() * signs)
    before, after = (jaxfa.bootstrap(one, 20, start="warm") for one in (fit, turned))
    assert_close(after.replicates.phi, before.replicates.phi * signs * signs[:, None])
    assert_close(after.se.loadings, before.se.loadings)
    jaxfa.save(turned, tmp_path / "fit.json")
    assert_close(jaxfa.load(tmp_path / "fit.json").reflected("F2").loadings, fit.loadings)
    assert turned.call().endswith(".reflected(2)")
    with pytest.raises(jaxfa.InputError, match="no factor 'F4'"):
        fit.reflected("F4")


def test_sums_and_means_are_keyed_and_in_the_items_units(tmp_path):
    data = RATINGS.assign(V3=RATINGS["V3"].clip(2))  # nobody gave its lowest answer
    fit = jaxfa.efa(data, 3)
    factor = fit.factors[np.abs(fit.loadings[0]).argmax()]
    keyed = pd.concat([data["V1"], data["V2"], 6 - data["V3"]], axis="columns")
    assert_close(jaxfa.scores(fit, method="sum").to_frame()[factor], keyed.sum(axis="columns"))
    means = jaxfa.scores(fit, method="mean")
    assert_close(means.to_frame()[factor], keyed.mean(axis="columns"))
    assert_close(means.covariance, np.cov(means.values.T))
    assert_close(jaxfa.scores(fit.reflected(factor), method="mean").to_frame()[factor], 6 - keyed.mean(axis="columns"))
    jaxfa.save(fit, tmp_path / "fit.json")
    new = data.head(1).assign(V1=np.nan, V2=4.0, V3=3.0)
    for limits, expected in ((None, 3.5), ((0, 7), 4)):
        found = jaxfa.scores(jaxfa.load(tmp_path / "fit.json"), new, method="mean", impute=True, limits=limits)
        assert found.to_frame()[factor].item() == expected
    with pytest.raises(jaxfa.InputError, match="outside the limits"):
        jaxfa.scores(fit, method="sum", limits=(1, 4))


def test_each_is_in_the_command(capsys):
    def printed(command, *words):
        assert main([command, "example:holzinger9", *words, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    assert printed("describe")["table"][0]["mean"] == pytest.approx(NINE["x1"].mean())
    assert_close(printed("validity", "--model", THREE)["ave"], VALIDATION["validity"]["ave"], 1e-4)
    assert [row["df"] for row in printed("compare", "--factors", "2", "3")["table"]] == [19, 12]
    assert printed("compare", "--model", THREE, "--model", f"{THREE}; x7 ~~ x8")["table"][1]["delta_df"] == 1
    assert printed("fit", "-k", "3", "--reflect", "F1")["loadings"][3][0] < -0.8
    assert printed("score", "-k", "3", "--scores", "mean")["values"][0]["F1"] == pytest.approx(NINE.iloc[0, 3:6].mean())

"""The next step of an analysis compiles nothing, and the padding that allows it changes no result."""

import jax
import numpy as np
import pytest

import jaxfa
from jaxfa import criteria
from jaxfa.batch import rooms
from jaxfa.core.resampling import random_words
from jaxfa.inference import padding
from tests.support import ALL24, NINE, assert_close, compilations, quietly

pytestmark = pytest.mark.slow

MODEL = "f =~ x1 + x2 + x3\ng =~ x4 + x5 + x6\nh =~ x7 + x8 + x9"
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def as_in_a_new_process(monkeypatch):
    monkeypatch.setenv("JAXFA_NO_CACHE", "1")
    monkeypatch.setattr(rooms, "_rooms", {})
    monkeypatch.setattr(padding, "_resampled", set())


@pytest.mark.parametrize("options", [{}, {"method": "ml", "rotation": "promax"}])
def test_other_items_factors_and_rows_compile_nothing(options):
    first = quietly(jaxfa.efa, ALL24, 4, **options)
    with compilations() as compiled:
        for data, factors in ((ALL24.iloc[:, 1:], 4), (ALL24, 5), (ALL24, 3), (ALL24[:200], 4)):
            quietly(jaxfa.efa, data, factors, **options)
        assert quietly(jaxfa.refine, first, threshold=0.4).dropped
    assert not compiled


def test_another_confirmatory_model_compiles_nothing():
    str(jaxfa.cfa(MODEL, NINE))
    with compilations() as compiled:
        for model in (MODEL + "\nx7 ~~ x8", MODEL.removesuffix(" + x9"), MODEL.rpartition("\n")[0]):
            str(quietly(jaxfa.cfa, model, NINE))
    assert not compiled


def test_errors_for_another_number_of_rows_compile_nothing():
    def all_errors(data):
        fit = jaxfa.efa(data, 3)
        return jaxfa.bootstrap(fit, 20, start="warm"), jaxfa.jackknife(fit, start="warm"), jaxfa.standard_errors(fit)

    all_errors(NINE)
    with compilations() as compiled:
        all_errors(NINE[:250])
        all_errors(NINE.iloc[np.arange(700) % 301])
    assert not compiled


@pytest.mark.parametrize(
    "criterion",
    [
        *criteria.NAMED.values(),
        criteria.oblimin(0.3),
        criteria.simplimax(4),
        criteria.target(RANDOM.normal(size=(7, 3))) + criteria.phi_target(np.full((3, 3), 0.3)),
    ],
    ids=str,
)
def test_a_criterion_ignores_padding(criterion):
    loadings, phi = RANDOM.normal(size=(1, 7, 3)), np.corrcoef(RANDOM.normal(size=(3, 9)))[None]
    whole = padding.padded(loadings, (10, 5))[0], padding.padded(phi, (5, 5), 1)[0]
    with jax.enable_x64(True):
        value, gradient = jax.value_and_grad(criterion.__call__)(loadings[0], phi[0])
        padded_value, padded_gradient = jax.value_and_grad(criterion.padded((7, 3), (10, 5)).__call__)(*whole)
    assert criterion.allows_padding
    assert_close(padded_value, value, 1e-12)
    assert_close(padded_gradient, padding.padded(np.asarray(gradient)[None], (10, 5))[0], 1e-12)


@pytest.mark.parametrize("options", [{"method": "dwls"}, {"method": "ml", "correlation": "covariance"}])
def test_a_padded_fit_is_the_plain_one(options, monkeypatch):
    padded = jaxfa.efa(NINE, 3, **options)
    monkeypatch.setattr(padding, "MOST_VARIABLES", 0)
    plain = jaxfa.efa(NINE, 3, **options)
    assert_close(padded.loadings, plain.loadings, 1e-7)
    assert_close(padded.uniquenesses, plain.uniquenesses, 1e-7)


def test_any_stretch_of_random_words_is_that_of_jax():
    key = jax.random.wrap_key_data(np.uint32([2**32 - 5, 7, 0, 0]), impl="threefry4x32")
    words = random_words(np.uint32(2**32 - 5), 7, jax.numpy.arange(40, 90, dtype="uint32"))
    assert (words == jax.random.bits(key, (90,), "uint32")[40:]).all()

import numpy as np
import pytest
import scipy
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import jaxfa
from jaxfa.sklearn import FactorAnalysis
from tests.support import NINE, assert_close, holed

pytestmark = pytest.mark.filterwarnings("ignore::jaxfa.FitWarning")


def test_it_passes_the_estimator_checks():
    estimator_checks.check_estimator(FactorAnalysis())
    for name in ("check_transformer_get_feature_names_out_pandas", "check_set_output_transform_pandas"):
        getattr(estimator_checks, name)("FactorAnalysis", FactorAnalysis(1))


def test_it_gives_the_scores_of_a_plain_fit_with_their_names():
    found = FactorAnalysis(method="ml", scores="bartlett").set_output(transform="pandas").fit(NINE)
    expected = jaxfa.scores(jaxfa.efa(NINE, 3, method="ml"), method="bartlett").to_frame()
    assert_close(found.transform(NINE), expected)
    assert list(found.transform(NINE)) == ["F1", "F2", "F3"]
    assert found.fit_.variables == list(NINE)
    assert_close(found.transform(NINE.iloc[:3] * 0 + found.inverse_transform(np.eye(3))), np.eye(3))


def test_its_score_is_the_normal_likelihood_of_what_each_row_has():
    found, rows = FactorAnalysis(3).fit(NINE), holed(NINE)[:30]
    model = (found.fit_.reproduced + np.diag(found.noise_variance_)) * np.outer(NINE.std(), NINE.std())
    each = [
        scipy.stats.multivariate_normal(NINE.mean()[has], model[np.ix_(has, has)]).logpdf(row[has])
        for row, has in zip(rows.to_numpy(), rows.notna().to_numpy(), strict=True)
    ]
    assert found.score(rows) == pytest.approx(np.mean(each))


def test_a_grid_search_finds_the_number_of_factors_alone_or_in_a_pipeline():
    assert GridSearchCV(FactorAnalysis(), {"n_components": [1, 2, 3]}, cv=3).fit(NINE).best_params_["n_components"] == 3
    pipeline = make_pipeline(FactorAnalysis(missing="pairwise"), Ridge())
    search = GridSearchCV(pipeline, {"factoranalysis__n_components": [1, 3]}, cv=3, error_score="raise")
    assert search.fit(holed(NINE), NINE.x7 + NINE.x8).best_score_ > 0.7

"""No function accepts an option that would do nothing."""

import pytest

import jaxfa
from tests.support import NINE, PATTERN, THREE


@pytest.mark.parametrize(
    ("option", "call"),
    [
        *(
            (name, lambda o={name: value}: jaxfa.retention(NINE, rules="map", **o))
            for name, value in {
                "draws": 7,
                "parallel": "factors",
                "permute": True,
                "quantile": 0.9,
                "method": "ml",
                "replicates": 9,
            }.items()
        ),
        ("rotation", lambda: jaxfa.cfa(THREE, NINE, rotation="geomin")),
        ("threshold", lambda: jaxfa.reliability(jaxfa.cfa(THREE, NINE), threshold=0.4)),
        ("missing", lambda: jaxfa.reliability(jaxfa.efa(NINE, 3), missing="fiml")),
        ("impute", lambda: jaxfa.scores(jaxfa.efa(jaxfa.Correlations(NINE.corr(), 301), 3), impute=True)),
        ("tolerance", lambda: jaxfa.efa(NINE, 3, method="pca", rotation=None, tolerance=1e-3)),
        ("rotation", lambda: jaxfa.higher_order(jaxfa.efa(NINE, 3), rotation="geomin")),
        ("starts", lambda: jaxfa.higher_order(jaxfa.efa(NINE, 2), starts=5)),
        ("sort", lambda: jaxfa.adequacy(NINE).summary(sort=True)),
        ("blank", lambda: jaxfa.cfa(THREE, NINE).summary(blank=0.3)),
        ("seed", lambda: jaxfa.Population(PATTERN, seed=3)),
        ("missing_codes", lambda: jaxfa.efa_many([NINE.corr()], 3, matrices=True, missing_codes=9)),
    ],
)
def test_an_option_that_does_not_apply_is_refused(option, call):
    with pytest.raises(jaxfa.InputError, match=f"{option} (does not apply|applies only)"):
        call()

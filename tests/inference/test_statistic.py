"""A user's statistic."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxfa
from tests.support import NINE, assert_close


@pytest.fixture(scope="module")
def nine():
    return jaxfa.efa(NINE, 3)


def test_a_users_statistic_gets_intervals(nine):
    boot = jaxfa.bootstrap(nine, 200, statistic=lambda s: {"gap": s.phi[0, 1] - s.phi[0, 2], "h2": s.communalities})
    gaps = boot.replicates.phi[:, 0, 1] - boot.replicates.phi[:, 0, 2]
    assert_close(boot.statistic.interval(0.9, method="percentile").upper["gap"], np.quantile(gaps, 0.95))
    assert_close(boot.statistic.se["h2"], boot.se.communalities)
    assert boot.of(lambda s: jnp.abs(s.loadings).max()).estimate == pytest.approx(np.abs(nine.loadings).max())
    assert "h2[8]" in str(boot)
    with pytest.raises(jaxfa.InputError, match="cannot trace"):
        jaxfa.bootstrap(nine, statistic=lambda s: np.linalg.norm(s.loadings))

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jtemporal.ot.autodiff.linear_systems import solve_general, solve_positive


@pytest.mark.parametrize("solve", [solve_general, lambda *system: solve_positive(*system, jnp.ones(2))])
def test_a_system_that_is_not_solved_gives_nan(solve):
    target = jnp.array([1.0, 2.0])
    assert_allclose(solve(lambda y: jnp.array([[2.0, 1], [1, 3]]) @ y, target), [0.2, 0.6], rtol=1e-4)
    assert np.isnan(solve(lambda y: jnp.array([[1.0, 0], [0, np.nan]]) @ y, target)).all()
    assert np.isnan(
        solve(lambda y: jnp.array([[0.0, 0], [0, 0]]) @ y + jnp.array([0, 1e3]) * y[0], target)
    ).all()

"""Every output of every variant, by every input, against finite differences in float64."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from jtemporal import ot

pytestmark = [pytest.mark.slow, pytest.mark.shares_nothing]

RNG = np.random.default_rng(0)
A, B = np.array([0.3, 0, 0.5, 0.4]), np.array([0.2, 0.1, 0, 0.6, 0.3])
COST = np.where(np.outer(A, B) > 0, RNG.random((4, 5)), np.nan)
X, Y = (np.where(w[:, None] > 0, RNG.random((len(w), 2)), np.nan) for w in (A, B))
GRAPHS = [np.where(np.outer(w, w) > 0, RNG.random((len(w), len(w))), np.nan) for w in (A, B)]
HISTOGRAMS = np.array([B, [0.6, 0, 0, 0.2, 0.4], [0.1, 0.7, 0, 0.2, 0.2]])
CLOUDS = np.where(HISTOGRAMS[..., None] > 0, np.random.default_rng(2).random((3, 5, 2)), np.nan)
AXIS = np.array([0.1, 0.3, 0.4, 0.9, 0.7])
ALL = ("plan", "cost", "objective", "f", "g")
MATRIX = {"cost": COST, "a": A, "b": B, "epsilon": 0.2}
POINTS = {"x": X, "y": Y, "a": A, "b": B, "epsilon": 0.2}


def on_points(solver):
    def solve(x, y, **given):
        found = solver(ot.Points(x, y), **given)
        return found._replace(plan=found.plan.todense())

    return solve


CASES = {
    "unbalanced": (ot.unbalanced, MATRIX | {"rho_a": 0.4, "rho_b": 0.1}, ALL),
    "one side exact": (functools.partial(ot.unbalanced, rho_b=np.inf), MATRIX | {"rho": 0.4}, ALL),
    "rho for each point": (ot.unbalanced, MATRIX | {"rho_per_row": A, "rho_per_column": 2 * B}, ALL),
    "debiased barycenter": (
        lambda axis, **given: ot.barycenter((axis[:, None] - axis) ** 2, **given, debiased=True),
        {"histograms": HISTOGRAMS, "weights": np.array([1, 2, 3.0]), "axis": AXIS, "epsilon": 0.05},
        ("histogram", "cost", "objective"),
    ),
    "unbalanced divergence": (ot.unbalanced_divergence, POINTS | {"b": 0.7 * B, "rho": 0.4}, ("value",)),
    "low rank": (
        functools.partial(ot.low_rank, rank=2),
        {"x": X, "y": Y, "a": A, "b": B, "smoothing": 0.6},
        ("q", "r", "masses", "cost", "objective"),
    ),
    "free barycenter": (
        functools.partial(ot.free_barycenter, X),
        {"y": CLOUDS, "a": A, "b": HISTOGRAMS, "weights": np.array([1, 2, 3.0]), "epsilon": 0.08},
        ("points", "cost", "objective"),
    ),
    "grid": (
        lambda axis, **given: ot.sinkhorn_grid(axes=[axis], **given),
        {"a": HISTOGRAMS[1:], "b": B, "axis": AXIS, "epsilon": 0.2},
        ALL[1:],
    ),
    "grid barycenter": (
        lambda axis, **given: ot.grid_barycenter(axes=[axis], **given),
        {"histograms": HISTOGRAMS, "weights": np.array([1, 0, 3.0]), "axis": AXIS, "epsilon": 0.2},
        ("histogram", "cost", "objective"),
    ),
    "unbalanced points": (on_points(ot.unbalanced), POINTS | {"rho_a": 0.4, "rho_b": 0.1}, ALL),
    "partial points": (on_points(ot.partial), POINTS | {"mass": 0.9}, ALL),
    "partial": (ot.partial, MATRIX | {"mass": 0.9}, ALL),
    "order_preserving": (ot.order_preserving, MATRIX | {"locality": 0.3, "sigma": 1.5}, ALL),
    "graphs": (
        ot.fused_gromov_wasserstein,
        MATRIX | {"row_graph": GRAPHS[0], "column_graph": GRAPHS[1], "alpha": 0.6},
        ALL,
    ),
    "divergence": (ot.sinkhorn_divergence, POINTS | {"epsilon": 0.4}, ("value",)),
    "points": (lambda **given: ot.sinkhorn_points(**given, block_size=3), POINTS, ALL[1:]),
    "barycenter": (
        ot.barycenter,
        {
            "cost": RNG.random((4, 5)),
            "histograms": HISTOGRAMS,
            "weights": np.array([1, 2, 3.0]),
            "epsilon": 0.2,
        },
        ("histogram", "cost", "objective"),
    ),
}


def direction(inputs):
    """It leaves zeros alone, and changes all masses alike."""
    rng, moves = np.random.default_rng(1), {}
    for name, value in inputs.items():
        move = rng.normal(size=np.shape(value)) * np.nan_to_num(value)
        if name in ("a", "b", "histograms"):
            move += value * (0.3 - move.sum(-1, keepdims=True) / value.sum(-1, keepdims=True))
        moves[name] = move
    return moves


def along(name, **options):
    """The outputs, each mixed down to one number, as a function of the inputs."""
    solve, inputs, fields = CASES[name]

    def outputs(inputs):
        found = solve(**inputs, tol=1e-11, **options)
        values = [getattr(found, field).ravel() for field in fields]
        return jnp.stack([x @ jnp.cos(jnp.arange(x.size) * 2.0) for x in values])

    return outputs, inputs, direction(inputs)


def moved(inputs, moves, step):
    return {name: value + step * moves[name] for name, value in inputs.items()}


def slope(function, inputs, moves):
    return (function(moved(inputs, moves, 1e-4)) - function(moved(inputs, moves, -1e-4))) / 2e-4


def projected(jacobian, moves):
    return sum(
        (jacobian[name] * move).reshape(len(jacobian[name]), -1).sum(1) for name, move in moves.items()
    )


# These are made of other solvers, whose own derivatives are tested in full.
COMPOSED = ("order_preserving", "divergence", "unbalanced divergence")
# The second derivatives of these take half a minute each to compile.
FIRST_ORDER = (
    "rho for each point",
    "debiased barycenter",
    "one side exact",
    "low rank",
    "free barycenter",
    "grid",
    "grid barycenter",
    "unbalanced points",
    "partial points",
)
IN_FULL = [name for name in CASES if name not in COMPOSED + FIRST_ORDER]


@pytest.mark.parametrize("name", FIRST_ORDER)
def test_reverse_mode(name):
    with jax.enable_x64():
        outputs, inputs, moves = along(name)
        both = jax.jit(jax.value_and_grad(lambda inputs: outputs(inputs).sum()))
        _, gradient = both(inputs)
        found = sum((gradient[key] * move).sum() for key, move in moves.items())
        assert_allclose(found, slope(lambda inputs: both(inputs)[0], inputs, moves), atol=1e-5)
        for key, value in inputs.items():
            assert not np.asarray(gradient[key])[np.nan_to_num(value) == 0].any()


@pytest.mark.parametrize("name", COMPOSED)
def test_forward_mode(name):
    with jax.enable_x64():
        outputs, inputs, moves = along(name)
        both = jax.jit(lambda inputs: jax.jvp(outputs, (inputs,), (moves,)))
        assert_allclose(both(inputs)[1], slope(lambda inputs: both(inputs)[0], inputs, moves), atol=1e-5)


@pytest.mark.parametrize("name", IN_FULL)
def test_reverse_mode_and_second_derivatives(name):
    with jax.enable_x64():
        outputs, inputs, moves = along(name)

        @jax.jit
        def first_and_second(inputs):
            return jax.jvp(lambda inputs: (outputs(inputs), jax.jacrev(outputs)(inputs)), (inputs,), (moves,))

        (_, jacobian), (forward, second) = first_and_second(inputs)
        expected = slope(lambda inputs: first_and_second(inputs)[0][0], inputs, moves)
        assert_allclose(forward, expected, atol=1e-5)
        assert_allclose(projected(jacobian, moves), expected, atol=1e-5)
        bend = slope(lambda inputs: projected(first_and_second(inputs)[0][1], moves), inputs, moves)
        assert_allclose(projected(second, moves), bend, atol=1e-4)
        for key, value in inputs.items():
            assert not np.asarray(jacobian[key])[:, np.nan_to_num(value) == 0].any()


@pytest.mark.parametrize("name", [*IN_FULL, "rho for each point", "debiased barycenter"])
def test_unrolled_and_envelope_derivatives(name):
    with jax.enable_x64():
        outputs, inputs, moves = along(
            name, gradient="unrolled", max_iters=2000 if "debiased" in name else 150
        )
        unrolled = jax.jit(lambda inputs: jax.jvp(outputs, (inputs,), (moves,)))
        expected = slope(lambda inputs: unrolled(inputs)[0], inputs, moves)
        assert_allclose(unrolled(inputs)[1], expected, atol=1e-5)

        value, held = jax.jit(lambda x: jax.jvp(along(name, gradient="envelope")[0], (x,), (moves,)))(inputs)
        assert_allclose(value, unrolled(inputs)[0], atol=1e-6)
        for field, found, true in zip(CASES[name][2], held, expected, strict=True):
            if field != "cost":
                assert_allclose(found, true if field == "objective" else 0, atol=1e-5)

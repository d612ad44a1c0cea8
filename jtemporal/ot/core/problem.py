"""A transport problem: the checks on its input, and the measures of a solution."""

import enum
from typing import Any, Literal, NamedTuple, TypeVar, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jtemporal.ot.core.linalg import joint_max, joint_sum, matvec, safe_divide, vecmat
from jtemporal.ot.solution import Solution

Gradient = Literal["implicit", "envelope", "unrolled"]
AnySolution = TypeVar("AnySolution", bound=Any)  # a named tuple with Solution's scalar fields


class Fault(enum.IntEnum):
    """An error code for bad input, since nothing can be raised under ``jit``. The highest is reported."""

    NONE = 0
    ISOLATED = 1
    COST = 2
    MASS = 3
    WEIGHT = 4
    REGULARISATION = 5
    SETTING = 6
    POINT = 7
    AXES = 8


_MESSAGES = {
    Fault.ISOLATED: "the problem is infeasible: a point with positive weight has cost +inf to every partner",
    Fault.COST: "cost is NaN or -inf outside padding (padding is a row or column whose weight is zero)",
    Fault.MASS: "a and b have unequal total mass; a balanced solver needs them to sum to the same value",
    Fault.WEIGHT: "a weight is negative, NaN or infinite",
    Fault.REGULARISATION: "{name} must be positive and finite",
    Fault.SETTING: "{setting}",
    Fault.POINT: "a point is NaN or infinite, and its weight is not zero",
    Fault.AXES: "a coordinate in axes is NaN or infinite",
}


class Problem(NamedTuple):
    """Arrays of one floating type and one batch shape. ``a`` and ``b`` have equal mass."""

    cost: Array
    a: Array
    b: Array
    regularisation: Array  # Sinkhorn's epsilon or IPOT's beta

    @property
    def mass(self) -> Array:
        return self.a.sum(-1)

    @property
    def unpadded(self) -> Array:
        return (self.a[..., :, None] > 0) & (self.b[..., None, :] > 0)

    @property
    def allowed(self) -> Array:
        return self.unpadded & jnp.isfinite(self.cost)

    def normalised(self) -> "Problem":
        return self._replace(a=_divided(self.a, self.mass), b=_divided(self.b, self.mass))


class Options(NamedTuple):
    """What an iterative solver is compiled for."""

    max_iters: int
    gradient: str
    history: bool = False
    symmetric: bool = False  # whether the two sides are the same
    mass_tolerance: float = 0.0


class Potentials(NamedTuple):
    f: Array
    g: Array


class Minima(NamedTuple):
    """Feasible potentials that leave a zero in each row and each column of C − f − g."""

    f: Array  # the row minima of C
    g: Array  # the column minima of C − f
    fault: Array  # what is wrong with C


def _divided(weights: Array, divisor: Array) -> Array:
    """``weights`` / ``divisor``, or zero. XLA stores a quotient, but recomputes a product at each use."""
    kept = (weights > 0) & (divisor[..., None] > 0)
    return jnp.where(kept, weights, 0) / jnp.where(kept, divisor[..., None], 1)


def as_arrays(*values: ArrayLike | None) -> tuple[Any, ...]:
    """Turns lists into arrays, which ``jit`` would otherwise take apart as pytrees."""
    return tuple(v if v is None else as_array(v) for v in values)


def as_array(values: Any) -> Array | np.ndarray:
    """An array. A list becomes a 64-bit NumPy array, unless it holds traced values."""
    if isinstance(values, Array | np.ndarray):
        return values
    if hasattr(values, "parts") or hasattr(values, "todense"):
        raise ValueError(f"this function needs an array here, not {type(values).__name__}")
    try:
        array = np.asarray(values)
    except jax.errors.TracerArrayConversionError:
        return jnp.asarray(values)
    return array.astype(np.float64) if array.dtype == object else array


def check_options(tol: ArrayLike, max_iters: int, gradient: str) -> None:
    if gradient not in get_args(Gradient):
        raise ValueError(f"gradient must be one of {get_args(Gradient)}, not {gradient!r}")
    if not isinstance(tol, jax.core.Tracer) and not np.all(np.asarray(tol) >= 0):
        raise ValueError(f"tol must be zero or more, not {tol}")
    check_count("max_iters", max_iters)


def check_count(name: str, count: int) -> None:
    if not isinstance(count, int | np.integer) or count < 1:
        raise ValueError(f"{name} must be a whole number of 1 or more (static under jit), not {count!r}")


def build(cost: Array, a: Array | None, b: Array | None, regularisation: Array) -> tuple[Problem, Array]:
    """Broadcasts the input and equalises its masses. A problem with a ``Fault`` gets zero weights."""
    problem, _ = broadcast(cost, a, b, regularisation, 0.0)
    masses = _mass(problem.a), _mass(problem.b)
    regularisation, fault = _checked_regularisation(problem.regularisation, *masses)
    mass_a, mass_b = (jnp.where(fault == Fault.NONE, mass, 0) for mass in masses)
    a, b, mass_fault = _balanced(problem.a, problem.b, mass_a, mass_b, mass_tolerance(a, b))
    return Problem(problem.cost, a, b, regularisation), jnp.maximum(fault, mass_fault)


def build_unbalanced(
    cost: Array, a: Array | None, b: Array | None, regularisation: Array, setting: ArrayLike = 0.0
) -> tuple[Problem, Array, Array]:
    """As ``build``, with the masses left as they are, and one more ``setting`` for each problem."""
    problem, setting = broadcast(cost, a, b, regularisation, setting)
    a, b, regularisation, fault = validated(problem.a, problem.b, problem.regularisation)
    return Problem(problem.cost, a, b, regularisation), setting, fault


def broadcast(
    cost: Array, a: Array | None, b: Array | None, regularisation: Array, setting: ArrayLike
) -> tuple[Problem, Array]:
    if cost.ndim < 2 or 0 in cost.shape[-2:]:
        raise ValueError(f"cost must have shape [..., n, m] with n, m >= 1, not {cost.shape}")
    dtype = working_type(cost, a, b)
    a, b = given_or_uniform("a", a, cost.shape[-2], dtype), given_or_uniform("b", b, cost.shape[-1], dtype)
    regularisation, setting = jnp.asarray(regularisation, dtype), jnp.asarray(setting, dtype)
    zero = batch_zeros(dtype, cost[..., 0, 0], a[..., 0], b[..., 0], regularisation, setting)
    cost = cost.astype(dtype) + zero[..., None, None]
    return Problem(cost, a + zero[..., None], b + zero[..., None], regularisation + zero), setting + zero


def working_type(*arrays: Array | None) -> np.dtype:
    if all(x is None or jax.dtypes.canonicalize_dtype(x.dtype) == np.float32 for x in arrays):
        return np.dtype(np.float32)  # a shortcut: result_type is slower than solving a small problem
    dtype = jnp.result_type(*(x for x in arrays if x is not None), jnp.float32)
    if not jnp.issubdtype(dtype, jnp.floating):
        raise ValueError(f"cost and weights must be real, not {dtype}")
    return dtype


def batch_zeros(dtype: np.dtype, *leading: Array) -> Array:
    """Zeros of the batch shape that ``leading`` broadcast to.

    Adding them broadcasts an input. Unlike ``broadcast_to``, that also makes all inputs vary over the same
    mesh axes under ``shard_map``.
    """
    try:
        jnp.broadcast_shapes(*(x.shape for x in leading))
    except ValueError:
        shapes = ", ".join(str(x.shape) for x in leading)
        raise ValueError(f"batch shapes of the arrays and settings do not match: {shapes}") from None
    return sum((jnp.zeros_like(x, dtype) for x in leading[1:]), jnp.zeros_like(leading[0], dtype))


def validated(a: Array, b: Array, regularisation: Array) -> tuple[Array, Array, Array, Array]:
    """a, b and the regularisation, with harmless values for a faulty problem; and the ``Fault``."""
    regularisation, fault = _checked_regularisation(regularisation, _mass(a), _mass(b))
    a, b = (jnp.where((fault == Fault.NONE)[..., None] & (w > 0), w, 0) for w in (a, b))
    return a, b, regularisation, fault


def _mass(weights: Array) -> Array:
    """The total weight, or NaN if a weight is negative. Padding gets no derivative."""
    return jnp.where(weights > 0, weights, jnp.where(weights == 0, 0, jnp.nan)).sum(-1)


def _checked_regularisation(regularisation: Array, mass_a: Array, mass_b: Array) -> tuple[Array, Array]:
    """The regularisation, replaced by 1 if it or the weights are bad; and the ``Fault``."""
    fault = jnp.where(jnp.isfinite(mass_a + mass_b), Fault.NONE, Fault.WEIGHT)
    usable = (regularisation > 0) & jnp.isfinite(regularisation)
    fault = jnp.where(usable, fault, Fault.REGULARISATION).astype(jnp.int32)
    return jnp.where(fault == Fault.NONE, regularisation, 1), fault


def mass_tolerance(*weights: Array | None) -> float:
    """The relative difference between two masses that rounding of the weights can explain."""
    given = [w.dtype for w in weights if w is not None and w.dtype.kind not in "iub"]
    return max([1e-5] + [float(jnp.finfo(dtype).eps) for dtype in given])


def balanced(a: Array, b: Array, tolerance: float) -> tuple[Array, Array, Array]:
    """a and b scaled to their mean mass, and a ``Fault``. If the masses differ too much, both become zero."""
    return _balanced(a, b, a.sum(-1), b.sum(-1), tolerance)


def _balanced(
    a: Array, b: Array, mass_a: Array, mass_b: Array, tolerance: float
) -> tuple[Array, Array, Array]:
    unequal = jnp.abs(mass_a - mass_b) > tolerance * mass_a
    mass = jnp.where(unequal, 0, (mass_a + mass_b) / 2)
    fault = jnp.where(unequal, Fault.MASS, Fault.NONE).astype(jnp.int32)
    return _divided(a, safe_divide(mass_a, mass)), _divided(b, safe_divide(mass_b, mass)), fault


def given_or_uniform(name: str, weights: Array | None, size: int, dtype: np.dtype) -> Array:
    if weights is None:
        return jnp.full(size, 1 / size, dtype)
    if weights.shape[-1:] != (size,):
        raise ValueError(f"{name} must have shape [..., {size}] to match cost, not {weights.shape}")
    return weights.astype(dtype)


def initial_potentials(init: tuple[Array, Array], a: Array, b: Array) -> Potentials:
    """``init``, broadcast to the weights' shapes, without derivatives, and with 0 for what is not finite."""

    def like(potential: Array, weights: Array) -> Array:
        if potential.shape not in [weights.shape[axis:] for axis in range(weights.ndim)]:
            raise ValueError(
                f"init must hold f and g of shapes {a.shape} and {b.shape}, not {potential.shape}"
            )
        usable = jnp.isfinite(potential) & (weights > 0)
        return lax.stop_gradient(jnp.where(usable, potential, 0).astype(weights.dtype))

    f, g = init
    return Potentials(like(f, a), like(g, b))


def row_and_column_minima(problem: Problem) -> Minima:
    cost = jnp.where(problem.unpadded, jnp.where(jnp.isnan(problem.cost), -jnp.inf, problem.cost), jnp.inf)
    row_minima = cost.min(-1)
    f = jnp.where(jnp.isfinite(row_minima), row_minima, 0)
    column_minima = (cost - f[..., None]).min(-2)
    g = jnp.where(jnp.isfinite(column_minima), column_minima, 0)

    def faults(minima: Array, weights: Array) -> Array:
        infeasible = jnp.where((weights > 0) & (minima == jnp.inf), Fault.ISOLATED, Fault.NONE)
        return jnp.where(minima == -jnp.inf, Fault.COST, infeasible).astype(jnp.int32)

    return Minima(f, g, joint_max(faults(row_minima, problem.a), faults(column_minima, problem.b)))


def mark_faults(solution: AnySolution, fault: Array) -> AnySolution:
    """Gives a faulty problem NaN values and ``converged=False``."""
    valid = fault == Fault.NONE
    return solution._replace(
        cost=jnp.where(valid, solution.cost, jnp.nan),
        objective=jnp.where(valid, solution.objective, jnp.nan),
        error=jnp.where(valid, solution.error, jnp.nan),
        converged=valid & solution.converged,
    )


def raise_if_known(fault: Array | np.ndarray, regularisation_name: str, bad_setting: str = "") -> None:
    """Raises a ``ValueError`` for the highest fault, unless the faults are traced or on other hosts."""
    if isinstance(fault, jax.core.Tracer) or not getattr(fault, "is_fully_addressable", True):
        return
    faults = np.asarray(fault)
    if faults.any():
        message = _MESSAGES[Fault(faults.max())].format(name=regularisation_name, setting=bad_setting)
        index = [int(i) for i in np.unravel_index(faults.argmax(), faults.shape)]
        raise ValueError(f"{message} (problem {index} of the batch)" if index else message)


def marginals(plan: Array) -> tuple[Array, Array]:
    """The plan's row sums and column sums."""
    return matvec(plan, jnp.ones_like(plan[..., 0, :])), vecmat(jnp.ones_like(plan[..., 0]), plan)


def marginal_error(problem: Problem, rows: Array, columns: Array) -> Array:
    return safe_divide(joint_sum(jnp.abs(rows - problem.a), jnp.abs(columns - problem.b)), problem.mass)


def transport_cost(plan: Array, cost: Array) -> Array:
    """⟨plan, cost⟩, whatever ``cost`` holds where nothing moves."""
    return (plan * jnp.where(plan > 0, cost, 0)).sum((-2, -1))


def quick_transport_cost(plan: Array, cost: Array) -> Array:
    """``transport_cost``, which skips the pass that masks the costs when all of them are finite."""
    total = (plan * cost).sum((-2, -1))
    return lax.cond(jnp.isnan(total).any(), lambda: transport_cost(plan, cost), lambda: total)


def potential_for_mass(problem: Problem, f: Array) -> Array:
    """The entropic potential f, given that of the same problem normalised to mass 1."""
    return f - (problem.regularisation * jnp.log(_snapped_to_one(problem.mass)))[..., None]


def _snapped_to_one(mass: Array) -> Array:
    """Exactly 1 if the mass is 0, or 1 up to rounding, which a large ε would magnify in ε log(mass)."""
    near = (mass == 0) | (jnp.abs(mass - 1) < 8 * jnp.finfo(mass.dtype).eps)
    return jnp.where(near, lax.stop_gradient(1 - mass), 0) + mass


def entropic_solution(
    problem: Problem,
    plan: Any,
    sums: tuple[Array, Array],
    cost: Array,
    f: Array,
    g: Array,
    iterations: Array,
    tol: Array,
) -> Solution:
    """The ``Solution`` for the plan a b exp((f + g − C) / ε), whose row and column sums are ``sums``."""
    (rows, columns), mass = sums, _snapped_to_one(problem.mass)
    f, g = centred(problem, f, g)
    error = lax.stop_gradient(marginal_error(problem, rows, columns))
    # Equal to ⟨plan, C⟩ + ε KL(plan | a⊗b), since log(plan / a⊗b) = (f + g − C) / ε.
    objective = joint_sum(rows * f, columns * g) + problem.regularisation * problem.mass * (mass - 1)
    return Solution(plan, cost, objective, f, g, error, iterations, error <= tol)


def centred(problem: Any, f: Array, g: Array) -> tuple[Array, Array]:
    """Moves a constant between f and g so that ⟨a, f⟩ = ⟨b, g⟩. ``problem`` needs only ``a`` and ``b``."""
    f, g = jnp.where(problem.a > 0, f, 0), jnp.where(problem.b > 0, g, 0)
    shift = safe_divide(joint_sum(problem.a * f, -problem.b * g), 2 * problem.a.sum(-1))[..., None]
    return jnp.where(problem.a > 0, f - shift, 0), jnp.where(problem.b > 0, g + shift, 0)

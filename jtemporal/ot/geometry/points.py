"""The costs between two point clouds, which are computed a block at a time."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh
from jax.typing import ArrayLike

from jtemporal.ot.core import precision
from jtemporal.ot.core import problem as problems
from jtemporal.ot.core.linalg import inner
from jtemporal.ot.core.precision import Parts, difference, leading, map_parts
from jtemporal.ot.core.problem import Fault
from jtemporal.ot.geometry import distances
from jtemporal.ot.geometry.base import Arrays, Geometry
from jtemporal.ot.geometry.blocks import CloudKernel, Side
from jtemporal.ot.geometry.clouds import centred, real_clouds
from jtemporal.ot.geometry.costs import is_zero, split_directions, unit_length
from jtemporal.ot.geometry.norms import norms_of_differences

Metric = Literal["sqeuclidean", "euclidean", "cosine"]
_METRICS = ("sqeuclidean", "euclidean", "cosine")
_PROBES = 16  # points of x whose nearest neighbours are searched, to test for cancellation
_MAX_ROUNDING = 1e-3  # the rounding error that a cost may have, as a fraction of ε, unless tol asks for less
TOO_WIDE = (
    "these points need more than 32 bits, which is all that a cost function of your own gets: "
    "subtract a common offset from x and y first, or turn on jax_enable_x64"
)


@jax.tree_util.register_pytree_node_class
@dataclasses.dataclass(frozen=True, eq=False)
class Points(Geometry):
    """The costs between two clouds, in place of their matrix. Memory grows only with the number of points.

    Attributes:
        x: ``[..., n, d]``, a point for each row.
        y: ``[..., m, d]``, a point for each column.
        cost: a metric's name, or a JAX function from two points to their cost. That may give ``+inf`` to
            forbid a pair, and has derivatives by whatever it closes over.
        block_size: the rows in a block. By default a block has about two million entries.
        mesh: devices to share the rows among. Each holds all the columns.
    """

    x: ArrayLike
    y: ArrayLike
    cost: Metric | Callable[[Array, Array], Array] = "sqeuclidean"
    _: dataclasses.KW_ONLY
    block_size: int | None = None
    mesh: Mesh | None = None

    def tree_flatten(self) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
        """A cost that is itself a pytree, such as a ``jax.tree_util.Partial``, keeps its arrays traced."""
        plain = jax.tree_util.treedef_is_leaf(jax.tree.structure(self.cost))
        static, dynamic = (self.cost, None) if plain else (None, self.cost)
        return (self.x, self.y, dynamic), (static, self.block_size, self.mesh)

    @classmethod
    def tree_unflatten(cls, static: tuple[Any, ...], children: tuple[Any, ...]) -> "Points":
        (cost, block_size, mesh), (x, y, dynamic) = static, children
        return cls(x, y, dynamic if cost is None else cost, block_size=block_size, mesh=mesh)

    def parts(self) -> tuple[Arrays, "CloudForm"]:
        problems.check_count("block_size", 1 if self.block_size is None else self.block_size)
        # The same mesh with automatic axes, so that the compiler chooses the sharding of all but the rows.
        mesh = None if self.mesh is None else Mesh(self.mesh.devices, self.mesh.axis_names)
        x, y = problems.as_arrays(self.x, self.y)
        if callable(self.cost):
            cost, closed_over = _Function.traced(self.cost, x, y)
            return Arrays((_rounded(x),), (_rounded(y),), None, closed_over), CloudForm(
                cost, self.block_size, mesh
            )
        if self.cost not in _METRICS:
            raise ValueError(f"cost must be one of {_METRICS} or a function of two points, not {self.cost!r}")
        split = split_directions if self.cost == "cosine" else precision.split
        return Arrays(split(x), split(y)), CloudForm(self.cost, self.block_size, mesh)


def _rounded(points: Any) -> Any:
    """64-bit points in JAX's own type, unless that would lose their differences."""
    kind = jax.dtypes.canonicalize_dtype(points.dtype)
    if not isinstance(points, np.ndarray) or kind == points.dtype:
        return points
    with np.errstate(all="ignore"):
        finite = np.where(np.isfinite(points), points, np.nan)
        spread = np.fmax.reduce(finite, -2, keepdims=True) - np.fmin.reduce(finite, -2, keepdims=True)
        lost = np.abs(precision.minus(points, points.astype(np.float32)))
        if ((lost > 0) if kind.kind in "iu" else (lost > 1e-3 * spread) & (spread > 0)).any():
            raise ValueError(TOO_WIDE)
        return points.astype(kind)


@dataclasses.dataclass(frozen=True)
class _Function:
    """A user's cost, traced, so that the arrays in its closure become arguments."""

    identity: Any
    text: str
    jaxpr: Any = dataclasses.field(compare=False)

    @staticmethod
    def traced(cost: Callable[..., Array], x: Any, y: Any) -> tuple["_Function", tuple[Any, ...]]:
        if min(x.ndim, y.ndim) < 2:
            raise ValueError(
                f"points must have shapes [..., n, d] and [..., m, d], not {x.shape} and {y.shape}"
            )
        kinds = (z.dtype if z.dtype.kind in "iu" else problems.working_type(x, y) for z in (x, y))
        one = (
            jax.ShapeDtypeStruct(z.shape[-1:], jax.dtypes.canonicalize_dtype(k))
            for z, k in zip((x, y), kinds, strict=True)
        )
        closed = jax.make_jaxpr(lambda p, q: cost(p, q))(*one)
        if [found.shape for found in closed.out_avals] != [()]:
            raise ValueError(f"cost must give one number for two points, not {closed.out_avals}")
        structure = jax.tree.structure(cost)
        identity = cost if jax.tree_util.treedef_is_leaf(structure) else structure
        return _Function(identity, str(closed.jaxpr), closed.jaxpr), tuple(closed.consts)

    def __call__(self, closed_over: tuple[Any, ...], *points: Array) -> Array:
        given = (p.astype(var.aval.dtype) for p, var in zip(points, self.jaxpr.invars, strict=True))
        (cost,) = jax.core.eval_jaxpr(self.jaxpr, closed_over, *given)
        return cost.astype(points[0].dtype)


class CloudForm(NamedTuple):
    cost: Metric | _Function
    block_size: int | None
    mesh: Mesh | None
    backend: str = "xla"
    grid: tuple[int, ...] = ()

    @property
    def factor(self) -> float | None:
        """The cost as a multiple of the squared distance between the ``embedded`` points, if it is one."""
        return {"sqeuclidean": 1.0, "cosine": 0.5}.get(self.cost)  # type: ignore[arg-type]

    def checked(self, arrays: Arrays, a: Any, b: Any, *settings: Array) -> tuple[Arrays, Array, Array, Array]:
        x, y, a, b, finite = real_clouds(
            arrays.x, arrays.y, a, b, *settings, one_space=not callable(self.cost)
        )
        if callable(self.cost):  # it may be NaN at zero, so a real point stands in for the padding
            x, y = (
                (jnp.where(w[..., None] > 0, z, jnp.take_along_axis(z, w.argmax(-1)[..., None, None], -2)),)
                for (z,), w in ((x, a), (y, b))
            )
        return arrays._replace(x=x, y=y), a, b, jnp.where(finite, Fault.NONE, Fault.POINT).astype(jnp.int32)

    def embedded(self, arrays: Arrays) -> tuple[Parts, Parts]:
        """For the cosine, unit vectors. A zero vector gets an axis of its own, at a right angle to all."""
        if self.cost != "cosine":
            return arrays.x, arrays.y

        def on_sphere(points: Parts, axis: int) -> Parts:
            first, *rest = unit = unit_length(points)
            own = is_zero(unit)[..., None] * (np.arange(2) == axis)
            return jnp.concatenate([first, own], -1), *(jnp.concatenate([z, 0 * own], -1) for z in rest)

        return on_sphere(arrays.x, 0), on_sphere(arrays.y, 1)

    def costs(self, x: Parts, y: Parts, closed_over: tuple[Any, ...]) -> Array:
        """The matrix between some ``embedded`` points of one problem, with a small relative error."""
        if callable(self.cost):
            row = jax.vmap(functools.partial(self.cost, closed_over), (None, 0))
            return jax.vmap(row, (0, None))(leading(x), leading(y))
        if self.factor is None:
            return norms_of_differences(x, y, 2.0, 1.0)
        return self.factor * distances.precisely(x, y)

    def kernel(self, arrays: Arrays, a: Array, b: Array, epsilon: Array, tol: Array) -> CloudKernel:
        (x, y), (a, b, epsilon) = self.embedded(arrays), lax.stop_gradient((a, b, epsilon))
        if self.factor is None:
            rows, columns = (Side(points, w, jnp.zeros_like(w), None, None) for points, w in ((x, a), (y, b)))
            return CloudKernel(rows, columns, arrays.shared, 0 * epsilon, self).surveyed()

        # Each cloud is centred on its own mean, so that precision does not depend on where the clouds lie.
        (anchor_x, mean_x, centred_x), (anchor_y, mean_y, centred_y) = centred(x, a), centred(y, b)
        gap = difference(anchor_x, anchor_y)[0] + (mean_x - mean_y)
        p, q = ((centred_x + gap) ** 2).sum(-1), (centred_y * (centred_y - 2 * gap)).sum(-1)
        rows = Side(x, a, jnp.zeros_like(a), centred_x, self.factor * p)
        columns = Side(y, b, jnp.zeros_like(b), centred_y, self.factor * q)

        fixed_x, fixed_y = lax.stop_gradient((rows, columns))
        radii = [jnp.sqrt(inner(side.weights, (side.centred**2).sum(-1))) for side in (fixed_x, fixed_y)]
        spread = 2 * radii[0] * radii[1]
        probes = (jnp.cumsum(a) < (jnp.arange(_PROBES)[:, None] + 0.5) / _PROBES).sum(-1)
        sample = map_parts(lambda part: part[probes], fixed_x.points)
        nearest = jnp.where(b > 0, distances.precisely(sample, fixed_y.points), jnp.inf).min()
        cancels, scale = nearest < distances.CANCELLED * spread, self.factor * spread
        allowed = jnp.where(tol > 0, jnp.minimum(2 * tol, _MAX_ROUNDING), _MAX_ROUNDING) * epsilon
        direct = cancels & (jnp.finfo(a.dtype).eps * scale > allowed)
        return CloudKernel(rows, columns, (), scale, self, direct.astype(a.dtype), cancels.astype(a.dtype))

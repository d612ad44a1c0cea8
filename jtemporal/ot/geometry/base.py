"""What a solver needs of a geometry.

A user's ``Geometry`` is split into its ``Arrays`` and its static ``Form``. Inside the compiled program, the
form makes a ``Kernel`` of each problem's arrays, and the sweeps see only that.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
from jax import Array

from jtemporal.ot.core.linalg import inner
from jtemporal.ot.core.potentials import Potential
from jtemporal.ot.frontend.buckets import Whole

EARLY_TOL = 0.02  # the marginal error that a stage above the target ε may keep


class Arrays(NamedTuple):
    x: Any = None
    y: Any = None
    matrix: Any = None
    shared: tuple[Any, ...] = ()  # by the whole batch: a grid's axes, or what a cost function closes over


ARRAY_AXES = ("nd", "md", "nm", Whole())


class Form(Protocol):
    @property
    def grid(self) -> tuple[int, ...]:
        """The shape of a grid's weights. It is empty for any other geometry, which may then be padded."""

    def checked(self, arrays: Arrays, a: Any, b: Any, *settings: Array) -> tuple[Arrays, Array, Array, Array]:
        """The input in one type and batch shape, with harmless values for padding; and its ``Fault``."""

    def kernel(self, arrays: Arrays, a: Array, b: Array, epsilon: Array, tol: Array) -> "Kernel":
        """For one problem, with weights of mass 1."""


class Geometry:
    """A cost that no matrix holds."""

    def parts(self) -> tuple[Arrays, Form]:
        raise NotImplementedError


class Tilt(NamedTuple):
    """A row marginal that is proportional to ``weights`` × exp(``bias``) × (K v) ** ``softness``."""

    weights: Array
    bias: Array
    softness: Any


class Coarser(NamedTuple):
    """The same problem on fewer points."""

    kernel: "Kernel"
    bridge: "Kernel"  # its rows are the given columns, and its columns the coarse rows
    pool_rows: Callable[[Array], Array]  # takes weights to the coarse points
    pool_columns: Callable[[Array], Array]
    epsilon: Array  # the smallest that the coarse points resolve
    again: bool  # whether they may be coarsened in turn


class Kernel:
    """One problem's K = exp(−C' / ε), where C = C' + p ⊕ q for the ``offsets`` p and q.

    Large offsets are kept apart, so that they use up no digits. The methods take the logarithms of the column
    scalings, ``log_v``, as ``[m]`` or as ``[k, m]`` for k plans. A row's *shares* are its entries of K
    diag(v), divided by their sum.
    """

    weights: tuple[Array, Array]  # with zeros for the points that have no allowed partner
    offsets: tuple[Any, Any]
    scale: Array  # the typical size of C'
    fault: Any = None  # what is wrong with C, if anything can be
    plan: Any = None  # of mass 1, if sweeps on a matrix have stored it
    skipped: Any = 0.0  # a bound on the mass that a sweep leaves out

    @property
    def unseen(self) -> Any:
        """The share of its weight below which ``sweep`` cannot measure a column."""
        return self.skipped + 1e-30

    @property
    def T(self) -> Self:
        raise NotImplementedError

    def log_sums(self, log_v: Array, epsilon: Array) -> Array:
        """log(K v). Times −ε, this is the soft minimum of C' − g over each row."""
        raise NotImplementedError

    def log_row(self, index: Any, epsilon: Array) -> Array:
        """One row of log K. A matrix also takes ``...``, for all."""
        raise NotImplementedError

    def sweep(self, log_v: Array, tilt: Tilt, epsilon: Array) -> tuple[Array, Array] | None:
        """``log_sums`` and the logarithms of the plan's column sums, if one pass can give both."""
        return None

    def means(self, log_v: Array, values: Array, epsilon: Array) -> Array:
        """Each row's shares times ``values``, which are ``[m, c]``."""
        stacked = jnp.broadcast_to(log_v, values.T.shape)
        _, means = jax.jvp(lambda log_v: self.log_sums(log_v, epsilon), (stacked,), (values.T,))
        return means.T

    def mean_costs(self, log_v: Array, epsilon: Array) -> Array:
        """Each row's shares times its C'."""
        _, slope = jax.jvp(lambda epsilon: self.log_sums(log_v, epsilon), (epsilon,), (epsilon,))
        return epsilon * slope

    def transport_cost(self, log_v: Array, rows: Array, columns: Array, epsilon: Array) -> Array:
        """⟨T, C⟩ for the plan with these marginals."""
        p, q = self.offsets
        means = jnp.where(rows > 0, self.mean_costs(log_v, epsilon), 0)
        return inner(rows, means + p) + (columns * q).sum(-1)

    def quick(self, tol: Array) -> Self:
        """The same kernel, to well within ``tol``, by the fastest means. It need have no derivatives."""
        return self

    def coarser(self) -> Coarser | None:
        """Asked of a quick kernel."""
        return None

    def started(self, g: Potential | None) -> tuple[Self, Array]:
        """The kernel and the potential, less the offsets, to start from: ``g``, or else a guess."""
        _, q = self.offsets
        return self, jnp.zeros_like(self.weights[1]) if g is None else (g.high - q) + g.low

    def absorbed(self, wanted: Array, f: Array, g: Array) -> tuple[Self, Array]:
        """Moves the potentials into the offsets, if ``wanted`` and if it can. Gives what is left of g."""
        return self, g

    def like(self, other: Self) -> Self:
        """With the offsets that ``other``, a copy without derivatives, has absorbed."""
        return self

    def early_tol(self, tol: Array) -> Any:
        """The marginal error that a stage far above the target ε may keep."""
        return EARLY_TOL

    def precise(self) -> Self:
        """The kernel with no offsets, and with a small relative error in each cost."""
        return self

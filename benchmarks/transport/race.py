"""A race: each library runs at its fastest setting and loosest threshold that is accurate enough."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.harness import interleaved, medians, note, timed
from benchmarks.transport.workloads import Batch

warnings.filterwarnings("ignore", module=r"ot\.|benchmarks\.")  # some settings fail, and so are passed over
MOST_SWEEPS, MOST_SINKHORN_SWEEPS = 2000, 10_000
ON_CPU = jax.default_backend() == "cpu"
THRESHOLDS = (0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 1e-6)
Entrant = Callable[[float], Any]  # gives an answer for each problem


def relative_l1(answers: Any, reference: Any) -> float:
    """The largest relative L1 distance in the batch."""
    found, right = (np.array([np.asarray(x, float).ravel() for x in batch]) for batch in (answers, reference))
    return float(np.nan_to_num(np.abs(found - right).sum(1) / np.abs(right).sum(1), nan=np.inf).max())


@dataclass(frozen=True)
class Race:
    reference: Callable[[], Any]  # from a peer, at a tight threshold
    entrants: dict[str, Entrant]  # each name begins with the library's
    distance: Callable[[Any, Any], float] = relative_l1  # of an entrant's answers from the reference
    accuracy: float = 1e-3  # the largest distance that passes
    thresholds: tuple[float, ...] = THRESHOLDS  # from the loosest
    hopeless: float = 100  # an entrant this far away gets no tighter threshold
    searches: tuple[
        Callable[["Trials"], None], ...
    ] = ()  # each chooses its entrants by how its last ones did


def gaussian_points(count: int, size: int, dimension: int = 64) -> np.ndarray:
    return np.random.default_rng(1).normal(size=(2, count, size, dimension)).astype(np.float32)


def mapped(solve: Callable[..., Any], *arrays: np.ndarray) -> Callable[..., Any]:
    def run(problems: tuple[jax.Array, ...], *settings: jax.Array) -> Any:
        return jax.lax.map(lambda problem: solve(*problem, *settings), problems)

    return functools.partial(jax.jit(run), tuple(map(jnp.asarray, arrays)))


def ours_jitted(solve: Callable[..., Any], *arrays: np.ndarray) -> dict[str, Entrant]:
    return {"jtemporal": functools.partial(jax.jit(solve), *map(jnp.asarray, arrays))}


def value_or_gradient(value: Callable[..., jax.Array], gradient: bool) -> Callable[..., jax.Array]:
    """The gradient is by the first argument."""
    return jax.grad(lambda *arguments: value(*arguments).sum()) if gradient else value


class Passed(NamedTuple):
    seconds: float
    name: str
    threshold: float
    distance: float
    run: Callable[[], Any]

    @property
    def setting(self) -> str:
        return f"{self.name}, threshold {self.threshold}"


class Trials:
    """Tries a race's entrants, and keeps each library's fastest that passes."""

    def __init__(self, race: Race, reference: Any) -> None:
        self.race, self.reference = race, reference
        self.best: dict[str, Passed] = {}
        self._seconds: dict[str, float] = {}
        self.last_distance = np.inf

    @property
    def fastest_peer(self) -> float:
        return min((x.seconds for name, x in self.best.items() if name != "jtemporal"), default=np.inf)

    def seconds(self, name: str, entrant: Entrant) -> float:
        """At the loosest threshold that is accurate enough, or infinity if none is."""
        if name not in self._seconds:
            library = name.split()[0]
            rival = self.best[library].seconds if library in self.best else np.inf
            passed = self._loosest(name, entrant, min(1.5 * rival, 10 * self.fastest_peer))
            self._seconds[name] = passed.seconds if passed else np.inf
            if passed and passed.seconds < rival:
                self.best[library] = passed
        return self._seconds[name]

    def _loosest(self, name: str, entrant: Entrant, give_up: float) -> Passed | None:
        for index, threshold in enumerate(self.race.thresholds):
            run = functools.partial(entrant, threshold)
            seconds, answers = timed(run)
            away = self.last_distance = self.race.distance(answers, self.reference)
            if away <= self.race.accuracy:
                seconds = timed(run).seconds  # the first call may have compiled
                seconds = min([seconds] + [timed(run).seconds for _ in range(2 * (seconds < 0.05))])
                note(f"    {name}, threshold {threshold}: {away:.1e} away, {seconds * 1e3:.1f} ms")
                return Passed(seconds, name, threshold, away, run)
            if away > self.race.hopeless or (index and seconds > give_up):
                break
        note(f"    {name}: {away:.1e} away at threshold {threshold}, after {seconds * 1e3:.1f} ms")
        return None


def tried(race: Race, reference: Any) -> dict[str, Passed]:
    """Each library's fastest entrant that passes."""
    trials = Trials(race, reference)
    for name, entrant in race.entrants.items():
        trials.seconds(name, entrant)
    for search in race.searches:
        search(trials)
    return trials.best


def fastest(race: Race, reference: Any) -> dict[str, Passed]:
    """``tried``, for a race that needs our answer and a peer's."""
    best = tried(race, reference)
    if "jtemporal" not in best:
        raise SystemExit("our own answer is not accurate enough")
    if len(best) == 1:
        raise SystemExit("no peer's answer is accurate enough")
    return best


def for_marginals(batch: Batch, entrants: dict[str, Entrant], *searches: Callable[[Trials], None]) -> Race:
    """A race to plans whose marginal error is at most 1e-3. A threshold is about that error."""
    thresholds = (4e-3, 2.5e-3, 1.5e-3, 0.99e-3, 6e-4, 3e-4, 1e-4)
    return Race(
        lambda: None, entrants, lambda plans, _: batch.worst_error(plans), 1e-3, thresholds, 0.03, searches
    )


def result(race: Race, rounds: int) -> dict[str, Any]:
    best = fastest(race, reference := race.reference())
    seconds = medians(interleaved({library: passed.run for library, passed in best.items()}, rounds, 0.05))
    return {
        "speedup": min(time for name, time in seconds.items() if name != "jtemporal") / seconds["jtemporal"],
        "seconds": seconds,
        "distance": {library: passed.distance for library, passed in best.items()},
        "distance_at_default_tol": race.distance(race.entrants["jtemporal"](1e-3), reference),
        "settings": {library: passed.setting for library, passed in best.items()},
    }

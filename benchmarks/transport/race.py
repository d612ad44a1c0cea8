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

warnings.filterwarnings("ignore", module=r"ot\.|benchmarks\.")  # some settings fail, and so are passed over
MOST_SWEEPS = 2000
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


def loosest(name: str, entrant: Entrant, race: Race, reference: Any, give_up: float) -> Passed | None:
    """Every library, ours too, runs at the loosest threshold that is accurate enough."""
    for index, threshold in enumerate(THRESHOLDS):
        run = functools.partial(entrant, threshold)
        seconds, answers = timed(run)
        away = race.distance(answers, reference)
        if away <= race.accuracy:
            seconds = min(timed(run).seconds for _ in range(3 if seconds < 0.05 else 1))
            note(f"    {name}, threshold {threshold}: {away:.1e} away, {seconds * 1e3:.1f} ms")
            return Passed(seconds, name, threshold, away, run)
        if away > 100 or (index and seconds > give_up):
            break
    note(f"    {name}: {away:.1e} away at threshold {threshold}, after {seconds * 1e3:.1f} ms")
    return None


def fastest(race: Race, reference: Any) -> dict[str, Passed]:
    """Each library's fastest entrant that passes."""
    best: dict[str, Passed] = {}
    for name, entrant in race.entrants.items():
        library = name.split()[0]
        rival = best.get(library)
        fastest_peer = min((x.seconds for key, x in best.items() if key != "jtemporal"), default=np.inf)
        passed = loosest(
            name, entrant, race, reference, min(1.5 * rival.seconds if rival else np.inf, 10 * fastest_peer)
        )
        if passed and (rival is None or passed.seconds < rival.seconds):
            best[library] = passed
    if "jtemporal" not in best:
        raise SystemExit("our own answer is not accurate enough")
    if len(best) == 1:
        raise SystemExit("no peer's answer is accurate enough")
    return best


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

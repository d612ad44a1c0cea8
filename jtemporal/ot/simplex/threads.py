"""Shares short tasks among the cores. Between any two, Ctrl-C is heard."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

_ENTRIES_PER_THREAD = 20_000  # the least work for a thread; less is solved faster than a thread starts


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_batch(count: int, entries: int) -> int:
    """How many threads to spend on ``count`` problems."""
    useful = min(count, count * entries // _ENTRIES_PER_THREAD)
    return min(useful, cores()) if useful > 1 else 1


def stop_if_abandoned() -> None:
    """Under ``jit`` the solver may run on a thread of XLA's, which an exiting program would wait for."""
    if not threading.main_thread().is_alive() and not any(
        thread.is_alive() and not thread.daemon for thread in threading.enumerate()
    ):
        raise KeyboardInterrupt


def share(task: Callable[[int], Any], items: Sequence[int], parallel: bool = True) -> None:
    """Runs ``task`` on every item. The first error ends the rest, and is raised."""
    if len(items) == 1:
        return task(items[0])
    waiting, errors = iter(items), list[BaseException]()

    def work() -> None:
        try:
            for item in waiting:
                if errors:
                    break
                stop_if_abandoned()
                task(item)
        except BaseException as error:
            errors.append(error)

    helpers = [threading.Thread(target=work) for _ in range(min(cores(), len(items)) - 1 if parallel else 0)]
    for helper in helpers:
        helper.start()
    work()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[0]

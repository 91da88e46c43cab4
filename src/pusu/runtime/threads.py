"""One pool of threads for all kernels. Numba's own `parallel=True` survives neither forks nor two callers."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import chain, islice, pairwise

# Below this many steps, handing work to a thread costs more than it saves.
_STEPS_PER_PART = 250_000
_NAME = "pusu-worker"


def thread_count() -> int:
    if (asked := os.environ.get("PUSU_THREADS", "")).isdecimal():
        return max(1, int(asked))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 16)


@cache
def _pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, _NAME)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def ordered_map[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`, on threads, reading only a few items ahead."""
    rest = iter(items)
    first = list(islice(rest, 2))
    if (
        len(first) < 2
        or (threads := thread_count()) == 1
        or threading.current_thread().name.startswith(_NAME)
    ):
        yield from map(function, chain(first, rest))
        return
    running: deque[Future[Result]] = deque()
    try:
        for item in chain((first.pop(0) for _ in range(2)), rest):
            running.append(_pool(threads).submit(function, item))
            if len(running) > threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


def read_ahead[Item](items: Iterator[Item]) -> Iterator[Item]:
    """The items, each fetched on another thread while the one before it is in use.

    That starts once the second is asked for, since some callers want only the first.
    """
    if thread_count() == 1:
        yield from items
        return
    yield from islice(items, 1)
    with ThreadPoolExecutor(1, "pusu-reader") as reader:
        item = next(items, None)
        while item is not None:
            coming = reader.submit(next, items, None)
            yield item
            item = coming.result()


def over_rows[Result](
    function: Callable[[int, int], Result], rows: int, steps: int, most: int = 8
) -> list[Result]:
    """Call `function(start, stop)` on runs of rows.

    The runs do not depend on the number of threads, so neither does a sum taken over them in order.
    """
    parts = min(most, rows, steps // _STEPS_PER_PART)
    if parts < 2:
        return [function(0, rows)]
    edges = [rows * part // parts for part in range(parts + 1)]
    return list(ordered_map(lambda run: function(*run), pairwise(edges)))

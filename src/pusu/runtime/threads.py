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
# Enough that reading goes on for the half second in which the first batch waits for Numba to load.
_BYTES_AHEAD, _MOST_AHEAD = 2**26, 16
_MOST_THREADS = 16
_NAME = "pusu-worker"


def thread_count() -> int:
    if (asked := os.environ.get("PUSU_THREADS", "")).isdecimal():
        return max(1, int(asked))
    return min(os.process_cpu_count() or 1, _MOST_THREADS)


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


def read_ahead[Item](items: Iterator[Item], n_bytes: Callable[[Item], float]) -> Iterator[Item]:
    """The items, fetched on another thread while earlier ones are in use, within a budget of bytes.

    That starts once the second is asked for, since some callers want only the first.
    """
    if thread_count() == 1:
        yield from items
        return
    yield from islice(items, 1)
    fetched = taken = 0.0  # bytes; each is written by one thread

    def fetch() -> tuple[Item, float] | None:
        """None if enough is waiting. It never blocks, or an abandoned reader would keep the process alive."""
        nonlocal fetched
        if fetched - taken >= _BYTES_AHEAD:
            return None
        size = n_bytes(item := next(items))
        fetched += size
        return item, size

    reader = ThreadPoolExecutor(1, "pusu-reader")
    try:
        coming = deque(reader.submit(fetch) for _ in range(_MOST_AHEAD))
        while not isinstance(coming[0].exception(), StopIteration):
            found = coming.popleft().result()
            taken += found[1] if found else 0
            coming.append(reader.submit(fetch))
            if found:
                yield found[0]
    finally:
        reader.shutdown(cancel_futures=True)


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

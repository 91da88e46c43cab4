"""The same passes on Dask: workers read their own parts, and the results are added in a tree."""

import copy
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

lazy from dask.delayed import delayed

from pusu.cells.batch import RawBatch
from pusu.errors import PusuError
from pusu.io.files.base import EmptyFileError
from pusu.io.files.libsvm import Libsvm
from pusu.io.files.parts import Part, find_parts
from pusu.io.files.paths import expand
from pusu.io.memory import InMemory, is_dask, open_data, paths_in
from pusu.io.rows import Rows
from pusu.io.source import ReadOptions, Source
from pusu.runtime.sums import Additive, add_up
from pusu.runtime.threads import ordered_map
from pusu.schema.names import match_columns
from pusu.training.runners import require_rows
from pusu.wording import option

_BRANCHES = 4
_ROWS_PER_PART = 2**40  # gives each row of each part its own number


def _open(part: Any, options: ReadOptions) -> Source:
    return part.open(options) if isinstance(part, Part) else open_data(part, options, texts=False)


def _rows_of(part: Any, options: ReadOptions, rows: Rows, names: list[str]) -> Rows:
    """The first part's `rows` for another part, whose columns may be spelt or ordered otherwise."""
    source = _open(part, options)
    extras = [name for name in (rows.labels, rows.weights) if isinstance(name, str)]
    found = match_columns([*rows.names.values(), *extras], source.names, [names] if source.positional else ())
    labels, weights = (found[name] if isinstance(name, str) else None for name in (rows.labels, rows.weights))
    return Rows(
        source, {ours: found[theirs] for ours, theirs in rows.names.items()}, labels, weights, rows.whole
    )


def _measure_part(
    open_rows: Callable[[Any], Rows], measure: Callable[[RawBatch], Any], part: Any, number: int
) -> Any:
    try:
        rows = open_rows(part)
    except EmptyFileError:
        return None
    batches = (replace(batch, start=batch.start + number * _ROWS_PER_PART) for batch in rows)
    return add_up(ordered_map(measure, batches))


def _locate(open_rows: Callable[[Any], Rows], part: Any, row: int) -> str:
    return open_rows(part).locate(row)


def _add(*results: Any) -> Any:
    # Dask may run a task again after losing a worker, so inputs must not change.
    present = [result for result in results if result is not None]
    return add_up([*copy.deepcopy(present[:1]), *present[1:]])


@dataclass
class Cluster:
    source: Source  # the first part, for its columns
    parts: Sequence[Any]  # each a `Part` of the files, or a dataframe's partitions
    options: ReadOptions
    client: Any = None  # None is whichever scheduler Dask would use

    def _opener(self, rows: Rows) -> Callable[[Any], Rows]:
        if not all(isinstance(extra, str | None) for extra in (rows.labels, rows.weights)):
            raise PusuError("On Dask, the labels and weights must be columns of the data. Give their names.")
        return partial(
            _rows_of,
            options=self.options,
            rows=replace(rows, source=InMemory.of({})),
            names=self.source.names,
        )

    def _compute(self, task: Any) -> Any:
        return self.client.compute(task).result() if self.client else task.compute()

    def total[Sum: Additive](self, rows: Rows, measure: Callable[[RawBatch], Sum], doing: str) -> Sum:
        work = delayed(
            partial(_measure_part, self._opener(rows), measure), name=f"pusu-count-{os.urandom(8).hex()}"
        )
        tasks = [work(part, number) for number, part in enumerate(self.parts)]
        while len(tasks) > 1:
            tasks = [delayed(_add)(*tasks[low : low + _BRANCHES]) for low in range(0, len(tasks), _BRANCHES)]
        return require_rows(self._compute(tasks[0]))

    def locate(self, rows: Rows, number: int) -> str:
        part, row = divmod(number, _ROWS_PER_PART)
        return self._compute(delayed(partial(_locate, self._opener(rows)))(self.parts[part], row))


def _file_parts(data: Any, options: ReadOptions) -> tuple[list[Part], Source]:
    """The parts, and the first of them that is not empty, opened."""
    paths = paths_in(data, texts=False)
    if not paths or not all(os.path.isfile(path) or os.path.isdir(path) for path in expand(paths)):
        raise PusuError("A cluster reads files that every worker can open, or a Dask dataframe.")
    parts = find_parts(paths, options)
    for part in parts:
        with suppress(EmptyFileError):
            first = part.open(options)
            if isinstance(first, Libsvm) and len(parts) > 1 and options.matrix_width is None:
                raise PusuError(
                    "The columns of libsvm files depend on all of them, so workers cannot read them apart. "
                    f"Train without {option('cluster')}."
                )
            first.origins = expand(paths)
            return parts, first
    raise PusuError("The data has no rows.")


@contextmanager
def on_dask(data: Any, options: ReadOptions, address: Any) -> Iterator[Cluster]:
    """`address` is a scheduler's, a Dask client, or None."""
    try:
        from distributed import Client
    except ImportError as error:
        raise PusuError("This needs Dask. Install it with: pip install 'pusu[dask]'") from error
    if is_dask(data):
        parts, source = data.to_delayed(), _open(data._meta, options)
    else:
        parts, source = _file_parts(data, options)
    source.slow = True  # so that a sample does not keep whole partitions alive
    if not isinstance(address, str):
        yield Cluster(source, parts, options, address)
        return
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise PusuError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask scheduler`."
        ) from error
    with client:
        yield Cluster(source, parts, options, client)

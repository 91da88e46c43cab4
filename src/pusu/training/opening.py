"""From whatever a caller gives as data to a runner that makes passes over it."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from pusu.io.memory import is_dask, open_data
from pusu.io.python_rows import TEXT
from pusu.io.source import ReadOptions
from pusu.schema.columns import BAGS
from pusu.training.runners import Progress, Runner, Threads
lazy from pusu.training.cluster import on_dask
lazy from pusu.training.options import Options


@contextmanager
def open_runner(
    data: Any, target: Any, options: ReadOptions, tokens: bool | None, cluster: Any, progress: Progress
) -> Iterator[Runner]:
    """`tokens` says whether lists of strings are token lists, if that is known."""
    if cluster is None and not is_dask(data):
        # With the labels given apart, a list of strings is texts and not paths.
        yield Threads(open_data(data, options, not isinstance(target, str | int | None), tokens), progress)
        return
    with on_dask(data, options, cluster) as runner:
        yield runner


def open_for_new_model(
    data: Any,
    target: Any,
    weight: Any,
    options: Options,
    reading: ReadOptions | None,
    cluster: Any,
    progress: Progress,
) -> AbstractContextManager[Runner]:
    """With no plan to go by, the columns and kinds that were asked for say how to read the data."""
    columns = options.columns
    by_name = columns if isinstance(columns, Mapping) else {}
    named = (target, weight, options.group, options.time, *by_name)
    expected = tuple(str(name) for name in named if isinstance(name, str | int))
    # Lists of strings are tokens, unless the kinds asked for show that they are rows of a table.
    tabular = (
        TEXT not in by_name
        if by_name
        else columns not in (None, "text", *BAGS) and "tokens" not in str(columns)
    )
    reading = replace(reading or ReadOptions(), expected=expected)
    return open_runner(data, target, reading, False if tabular else None, cluster, progress)

"""Write a stream of tables as CSV or Parquet."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from itertools import chain
from typing import Any

import pyarrow as pa

from pusu.data.atomic import replacing


def write_tables(tables: Iterable[pa.Table], path: str | os.PathLike[str] | None) -> None:
    import pyarrow.parquet as pq
    from pyarrow import csv

    def write(writer: Any, sink: Any) -> None:
        rest = iter(tables)
        first = next(rest)
        with writer(sink, first.schema) as out:
            for table in chain([first], rest):
                out.write_table(table)

    if path is None:
        return write(csv.CSVWriter, sys.stdout.buffer)
    with replacing(path) as draft:
        write(pq.ParquetWriter if os.fspath(path).endswith(".parquet") else csv.CSVWriter, str(draft))

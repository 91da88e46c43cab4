"""Files of any supported format, opened as one Source."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator, Sequence

import pyarrow as pa

from pusu.data.source import CHUNK_BYTES, Chunk, ReadOptions, Source


def expand(paths: Sequence[str | os.PathLike[str]]) -> list[str]:
    return [found for path in map(os.fspath, paths) for found in sorted(glob.glob(path)) or [path]]


def open_files(paths: Sequence[str | os.PathLike[str]], options: ReadOptions) -> Source:
    return _Clean(expand(paths))


class _Clean(Source):
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        self.typed = paths[0].endswith(".parquet")
        if self.typed:
            import pyarrow.parquet as pq

            self.names = pq.ParquetFile(paths[0]).schema_arrow.names
        else:
            from pyarrow import csv

            self.names = csv.open_csv(
                paths[0], parse_options=csv.ParseOptions(newlines_in_values=True)
            ).schema.names

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        import pyarrow.parquet as pq
        from pyarrow import csv

        for path in self.paths:
            if self.typed:
                batches = pq.ParquetFile(path).iter_batches(columns=columns)
            else:
                batches = csv.open_csv(
                    path,
                    csv.ReadOptions(block_size=CHUNK_BYTES),
                    csv.ParseOptions(newlines_in_values=True),
                    csv.ConvertOptions(
                        column_types=dict.fromkeys(self.names, pa.string()), include_columns=columns
                    ),
                )
            for batch in batches:
                yield Chunk(pa.Table.from_batches([batch]), lambda row: f"row {row + 1}")

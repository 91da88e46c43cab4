"""64-bit hashes of rows, equal where the label and every counted cell mean the same, in any batch."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from pusu.kernels.lookup import hash_spans
from pusu.runtime.arrays import splitmix64
from pusu.schema.batch import Batch
from pusu.schema.columns import ColumnSpec, Schema
from pusu.schema.identifiers import ENOUGH_ROWS
from pusu.schema.labels import Targets
from pusu.schema.stable_hashes import key_codes
from pusu.schema.typed import Texts

_FNV_PRIME = np.uint64(0x100000001B3)


def repeats_of(copies: np.ndarray) -> int:
    """How many times a whole input is repeated, from its different rows' copies. Only many can show it."""
    return int(np.gcd.reduce(copies)) if len(copies) >= ENOUGH_ROWS else 1


def fingerprints(schema: Schema, batch: Batch, targets: Targets, also: Iterable[str] = ()) -> np.ndarray:
    """`also` names columns that tell rows apart though they may not be counted."""
    prints = _hash_keys([*targets.classes, ""])[targets.codes]
    if numeric := tuple(column.name for column in schema.used if column.reads == "numbers"):
        odd_factors = splitmix64(np.arange(len(numeric))) | np.uint64(1)
        prints += _hash_numbers(batch.number_table(numeric)) @ odd_factors
    for column in schema.used:
        if column.reads != "numbers":
            prints = prints * _FNV_PRIME + hash_cells(batch, column)
    for name in also:
        prints += splitmix64(hash_cells(batch, replace(schema.by_name[name], reads="values")))
    return prints


def hash_cells(batch: Batch, column: ColumnSpec) -> np.ndarray:
    if column.reads == "numbers":
        return _hash_numbers(batch.numbers(column.name))
    if column.reads == "dates":
        return _hash_numbers(batch.dates(column.name))
    if column.reads == "values":
        categories = batch.categories(column.name)
        return _hash_keys(categories.keys).take(categories.codes)
    if column.reads == "matrix":
        direction = splitmix64(np.arange(column.width)) / 2**64
        return splitmix64((batch.counts((column.name,)).values @ direction).view(np.uint64))
    return _hash_texts(batch.texts(column.name))


def _hash_numbers(numbers: np.ndarray) -> np.ndarray:
    # NaN and zero each have several patterns of bits.
    return splitmix64(np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64))


def _hash_keys(keys: list[str]) -> np.ndarray:
    return splitmix64(key_codes(keys))


def _hash_texts(texts: Texts) -> np.ndarray:
    strings, indptr = texts.strings, texts.indptr
    hashes = splitmix64(
        hash_spans.for_workload(int(strings.offsets[-1]) // 4)(strings.padded(), strings.offsets)
    )
    if indptr is None:
        return hashes
    places = np.arange(len(hashes)) - np.repeat(indptr[:-1], np.diff(indptr))
    running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes * splitmix64(places))])
    return splitmix64(running[indptr[1:]] - running[indptr[:-1]])

"""Training's sample, ready for holding rows out: copies merged, groups found and folds made."""

import numpy as np
from msgspec.structs import replace

from pusu.errors import PusuError, plural
from pusu.evidence.held_out import FOLDS, INNER_FOLDS, DedupedSample, n_groups, typical_weight
from pusu.runtime.arrays import concat_ranges, splitmix64
from pusu.schema.batch import Batch
from pusu.schema.columns import IGNORE, Schema
from pusu.schema.fingerprints import fingerprints, hash_cells, repeats_of
from pusu.schema.identifiers import ENOUGH_ROWS
from pusu.schema.labels import Targets
from pusu.tuning.groups import (
    FEWEST_GROUPS,
    column_that_names,
    found_groups,
    joined,
    named_groups,
    repeating_identifier,
)
from pusu.tuning.linkage import FALSE_LINKS
from pusu.wording import option

# Found groups are an identifier's own if it joins so few of them that this share is left.
_SAME_GROUPS = 0.9
# Copies are in doubt if this share of the rows, the least likely, have this many times as many as expected.
_RAREST_SHARE, _CHANCE_EXCESS = 0.1, 2.0


def deduplicate(
    schema: Schema, batch: Batch, targets: Targets, group: str | None = None, sampled: bool = False
) -> DedupedSample:
    """Every row must have a label. The result does not depend on their order.

    `group` names a column, and `sampled` says that the input has more rows than these.
    """
    prints = fingerprints(schema, batch, targets, [group] if group else [])
    prints, rows, twins, copies = np.unique(
        prints, return_index=True, return_inverse=True, return_counts=True
    )
    weights = np.bincount(twins, targets.weights)
    doubtful = False
    if copies.max() > 1:
        parts, doubtful = _independent_rows(schema, batch, rows, copies)
        rows, weights, copies = (np.repeat(own, parts) for own in (rows, weights / parts, copies / parts))
        prints = np.repeat(prints, parts) + concat_ranges(np.zeros_like(parts), parts).astype(np.uint64)
    shuffled = np.argsort(splitmix64(prints), kind="stable")
    batch, targets = (
        batch.take(rows[shuffled]),
        targets.take(rows[shuffled])._replace(weights=weights[shuffled]),
    )

    identifier, groups, near_copies = _groups(schema, batch, targets.codes, group, sampled)
    scale = typical_weight(targets, groups)
    targets = targets._replace(weights=targets.weights / scale)
    return DedupedSample(
        schema,
        batch,
        targets,
        scale,
        groups,
        inner_folds(targets, groups),
        identifier,
        near_copies,
        copies[shuffled],
        _first_places(rows[shuffled]) if doubtful else None,
    )


def with_copies_together(sample: DedupedSample) -> DedupedSample:
    """For evidence that can memorise single rows, and so must not see even doubtful copies."""
    if sample.doubtful_copies is None:
        return sample
    groups = joined(sample.groups, sample.doubtful_copies)
    return replace(sample, groups=groups, inner_folds=inner_folds(sample.targets, groups))


def _first_places(rows: np.ndarray) -> np.ndarray:
    _, firsts, places = np.unique(rows, return_index=True, return_inverse=True)
    return firsts[places]


def among_known_identifiers(sample: DedupedSample) -> DedupedSample:
    """The same rows, of which a held-out one may see others with its identifier."""
    return replace(
        sample, groups=sample.near_copies, inner_folds=inner_folds(sample.targets, sample.near_copies)
    )


def _groups(
    schema: Schema, batch: Batch, labels: np.ndarray, asked: str | None, sampled: bool
) -> tuple[str | None, np.ndarray, np.ndarray]:
    """As `DedupedSample` has them: the identifier, the groups and the near copies."""
    alone = np.arange(batch.size)
    if asked:
        groups = named_groups(batch, asked)
        if (n_values := len(set(batch.categories(asked).keys) - {""})) < FOLDS:
            raise PusuError(
                f"Column {asked!r} makes {plural(n_values, 'group')}, but {FOLDS} are needed. "
                f"Give {option('group')} a column with more values."
            )
        return None if schema.by_name[asked].kind == IGNORE else asked, groups, alone
    identifier = repeating_identifier(schema, batch, sampled)
    found = found_groups(schema, batch, labels, identifier)
    found = found if n_groups(found) >= FEWEST_GROUPS else alone
    if not identifier and n_groups(found) < batch.size:
        identifier = column_that_names(found, schema, batch)
    if not identifier:
        return None, found, found
    named = named_groups(batch, identifier)
    groups = joined(named, found)
    if 2 * n_groups(groups) < n_groups(named):  # the links chain different identifiers
        groups = named
    return identifier, groups, alone if n_groups(groups) >= _SAME_GROUPS * n_groups(found) else found


def inner_folds(targets: Targets, groups: np.ndarray) -> np.ndarray:
    """Groups are dealt out in turn, class by class, so that the folds are stratified."""
    firsts = np.flatnonzero(groups == np.arange(len(groups)))
    folds = np.empty(len(groups), np.int64)
    folds[firsts[np.argsort(targets.codes[firsts], kind="stable")]] = np.arange(len(firsts)) % INNER_FOLDS
    return folds[groups]


def _independent_rows(
    schema: Schema, batch: Batch, rows: np.ndarray, copies: np.ndarray
) -> tuple[np.ndarray, bool]:
    """For each different row, how many independent rows its copies stand for; and whether that is in doubt.

    In a table of a few coarse columns, independent rows coincide. Those stay apart, except as far as the
    whole file is repeated.
    """
    repeats = repeats_of(copies)
    expected = np.full(len(rows), batch.size / repeats)
    for column in schema.used:
        if column.reads == "matrix" or expected.max() <= FALSE_LINKS:
            return np.ones(len(rows), np.int64), False
        if column.reads in ("text", "tokens"):  # only empty ones coincide
            empty = ~batch.texts(column.name).present
            expected *= empty.mean() * empty[rows]
            continue
        _, codes, often = np.unique(hash_cells(batch, column), return_inverse=True, return_counts=True)
        expected *= often[codes[rows]] / batch.size
    parts = np.where(expected > FALSE_LINKS, copies // repeats, 1)
    # If rows coincide by chance, the least likely of them seldom do.
    rarest = expected <= np.quantile(expected, _RAREST_SHARE)
    excess = np.median((copies // repeats - _CHANCE_EXCESS * expected)[rarest])
    return parts, bool(len(rows) >= ENOUGH_ROWS and excess > 1)

"""A table's columns and pairs: their held-out evidence, and which of them explain a model's errors."""

import math
from itertools import combinations

import numpy as np

from pusu.distributions.shrunk import grid_evidence
from pusu.kernels.heldout import grid_surprise
from pusu.model.plan import Plan
from pusu.runtime.threads import over_rows
from pusu.tuning.sides import Coded, Cutter
from pusu.tuning.units import Units

Candidate = tuple[Coded, ...]

WIDE = 150  # columns
_MOST_PAIRED_COLUMNS = 60
_PAIR_SEARCH_STEPS = 1e9
# The share of the chosen columns and pairs that may be chance findings.
_FALSE_DISCOVERIES = 0.2


class Table:
    def __init__(self, plan: Plan, units: Units, smoothing: float) -> None:
        self.units, self.smoothing = units, smoothing
        chosen = [
            column
            for column in plan.used
            if column.kind in ("categorical", "binned") or (column.kind == "gaussian" and not plan.tuned)
        ]
        if (
            not plan.tuned and len(chosen) > 2 * WIDE
        ):  # only leaks are sought, and they tend to be at either end
            ends = {column.name for column in plan.columns[:WIDE] + plan.columns[-WIDE:]}
            chosen = [column for column in chosen if column.name in ends]
        self.cutters = {column.name: Cutter(units.batch, column) for column in chosen}
        self.wide = len(chosen) > WIDE
        # A copy of a column has nothing to add.
        firsts = {
            cutter.codes.astype(np.int32).tobytes(): name for name, cutter in reversed(self.cutters.items())
        }
        self.alone = {
            name: self.cutters[name].alone(self.wide, len(units.classes))
            for name in reversed(firsts.values())
        }
        self._paired: dict[str, list[Coded]] = {}
        # Rows of one class and weight get the same evidence from a cell, so it is worked out once for them
        # all.
        self._kinds, self._kind = np.unique(units.labels + 1j * units.weights, return_inverse=True)

    def _counts(self, cells: np.ndarray, size: int, counted: np.ndarray | None) -> np.ndarray:
        """As (cells, classes), without the rows whose cell is `size`, which means none."""
        classes = len(self.units.classes)
        counts = np.bincount(cells * np.int64(classes) + self.units.labels, counted, (size + 1) * classes)
        return counts.reshape(-1, classes)[:size]

    def evidence(self, candidate: Candidate, counted: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The evidence for some rows, each left out of the counts, as (rows, classes).

        `counted` is each row's weight in the counts.
        """
        classes, kinds = len(self.units.classes), len(self._kinds)
        size = math.prod(coded.size for coded in candidate)
        cells = candidate[0].codes
        if len(candidate) == 2:
            second = candidate[1]
            cells = np.where(
                second.codes < second.size, np.minimum(cells * second.size + second.codes, size), size
            )
        counts = self._counts(cells, size, counted)
        counts = counts.reshape(*(coded.size for coded in candidate), classes).astype(np.float32)
        cases, case = cells.take(rows) * np.int64(kinds) + self._kind.take(rows), np.arange(len(rows))
        if size * kinds < 16 * len(rows):
            occurs = np.bincount(cases) > 0
            cases, case = np.flatnonzero(occurs), (np.cumsum(occurs) - 1).take(cases)
        cell, kind = np.divmod(cases, kinds)
        left_out = np.zeros((len(cases), classes), np.float32)
        left_out[np.arange(len(cases)), self._kinds.real[kind].astype(int)] = self._kinds.imag[kind]
        blurs = tuple(coded.side.blur for coded in candidate)
        evidence = grid_evidence(counts, blurs, self.smoothing, np.minimum(cell, size - 1), left_out)
        evidence[cell == size] = 0
        return evidence.take(case, axis=0)

    def telling_columns(self, rows: np.ndarray, errors: np.ndarray) -> tuple[list[str], list[str]]:
        """All columns, the most promising first, and those of them that explain more than chance would."""
        sides = [coded for own in self.alone.values() for coded in own]
        gains, chances = _surprise(sides, np.repeat(np.arange(len(sides)), 2).reshape(-1, 2), rows, errors)
        ranked, passed = np.argsort(-gains, kind="stable"), _discoveries(chances)
        return tuple(
            list(dict.fromkeys(sides[at].side.column for at in some))
            for some in (ranked, ranked[passed[ranked]])
        )  # type: ignore[return-value]

    def telling_pairs(
        self, names: list[str], admitted: set[str], rows: np.ndarray, errors: np.ndarray
    ) -> list[Candidate]:
        """Pairs among the first of these columns that explain more than chance would, the best first."""
        most = min(_MOST_PAIRED_COLUMNS, int(math.sqrt(_PAIR_SEARCH_STEPS / errors.size) / 1.5))
        for name in names[:most]:
            if name not in self._paired:
                self._paired[name] = self.cutters[name].paired()
        sides = [coded for name in self.alone if name in names[:most] for coded in self._paired[name]]
        owners = [coded.side.column for coded in sides]
        pairs = [(one, two) for one, two in combinations(range(len(sides)), 2) if owners[one] != owners[two]]
        # Tested apart, so that columns of noise do not raise the bar for pairs of useful ones.
        likely = np.array([owners[one] in admitted and owners[two] in admitted for one, two in pairs], bool)
        gains, chances = _surprise(sides, np.array(pairs, np.int64).reshape(-1, 2), rows, errors, ~likely)
        passed = np.zeros(len(pairs), bool)
        passed[likely], passed[~likely] = _discoveries(chances[likely]), _discoveries(5 * chances[~likely])
        ranked = np.argsort(-gains, kind="stable")
        return [(sides[pairs[at][0]], sides[pairs[at][1]]) for at in ranked[passed[ranked]]]

    def leaks(self) -> list[str]:
        """The columns that predict the label almost perfectly alone."""
        units, rows = self.units, np.arange(min(len(self.units), 4000, 2**20 // len(self.units.classes)))
        prior, labels = units.class_weights(), units.labels[rows]
        guessing = np.count_nonzero(labels != prior.argmax())

        def gives_away(coded: Coded) -> bool:
            if coded.size * len(prior) > 2**22:
                return False
            # Most columns fail even on the rows that they were counted from, which is quicker to see.
            if len(units) - self._counts(coded.codes, coded.size, None).max(axis=1).sum() > 0.05 * len(units):
                return False
            scores = self.evidence((coded,), units.weights, rows) + np.log(prior)
            return bool(np.count_nonzero(scores.argmax(axis=1) != labels) <= 0.025 * guessing)

        return [name for name, own in self.alone.items() if guessing >= 10 and any(map(gives_away, own))]


def errors_of(predicted: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row's residuals, then their variances. Of two classes, one says it all."""
    residuals = -predicted
    residuals[np.arange(len(labels)), labels] += 1
    kept = slice(1 if predicted.shape[1] == 2 else 0, None)
    variances = predicted * (1 - predicted) * weights[:, None] ** 2
    return np.hstack([(residuals * weights[:, None])[:, kept], variances[:, kept]]).astype(np.float32)


def _surprise(
    sides: list[Coded],
    grids: np.ndarray,
    rows: np.ndarray,
    errors: np.ndarray,
    suspect: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """What each grid promises to gain, and the chance of so much from noise."""
    if not len(grids):
        return np.zeros(0), np.zeros(0)
    codes, sizes = (
        np.array([coded.codes.take(rows) for coded in sides], np.int32),
        np.array([coded.size for coded in sides]),
    )
    asked, each = len(grids), np.repeat(np.arange(len(sides)), 2).reshape(-1, 2)
    grids = np.concatenate([grids, each]) if suspect is not None else grids
    sums, steps = np.empty((len(grids), 3)), len(grids) * (errors.size + 200)
    measure = grid_surprise.for_workload(steps)
    over_rows(
        lambda low, high: measure(codes, sizes, grids[low:high], errors, sums[low:high]), len(grids), steps
    )
    if suspect is not None:
        # Errors that one column explains alone would make its pair with any noise look telling.
        alone = np.maximum(sums[asked:, 0] - sums[asked:, 1], 0)
        sums[:asked, 0] -= alone[grids[:asked]].max(axis=1) * suspect
    total, mean, variance = np.maximum(sums[:asked].T, 1e-12)
    # Wilson and Hilferty: the cube root of a chi-square is nearly normal.
    spread = variance / mean**2 / 9
    deviations = (np.cbrt(total / mean) - 1 + spread) / np.sqrt(2 * spread)
    chances = np.array([math.erfc(deviation) / 2 for deviation in deviations.tolist()])
    gains = total - mean - np.sqrt(variance)
    chances[gains <= 0] = 1
    return gains, chances


def _discoveries(chances: np.ndarray) -> np.ndarray:
    """Those that pass Benjamini and Hochberg's test."""
    ordered = np.sort(chances)
    allowed = ordered[ordered * len(chances) <= _FALSE_DISCOVERIES * np.arange(1, len(chances) + 1)]
    return chances <= allowed.max(initial=-1)

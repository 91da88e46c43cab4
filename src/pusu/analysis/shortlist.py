"""The rows that are likeliest to be positive, found in one pass and bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import astuple

from pusu.analysis.decision import Decision, require_positive
from pusu.analysis.predictions import Unknowns, predicted
from pusu.analysis.verdicts import Verdicts
from pusu.cells.batch import RawBatch
from pusu.cells.table import Table
from pusu.distributions.posterior import exact_log_odds
from pusu.errors import PusuError
from pusu.model.scorer import Scorer
from pusu.wording import option

_LISTED_AT_ONCE = 2**16  # rows


class Candidates(NamedTuple):
    rows: RawBatch
    original: Table  # every column of the input
    log_odds: np.ndarray  # (rows,) of the positive class
    numbers: np.ndarray  # (rows,) each one's place in the input

    @classmethod
    def joined(cls, parts: Sequence[Candidates]) -> Candidates:
        rows, originals, log_odds, numbers = zip(*parts, strict=True)
        return cls(
            RawBatch.concatenate(rows),
            type(originals[0]).joined(originals),
            np.concatenate(log_odds),
            np.concatenate(numbers),
        )

    @property
    def whole(self) -> RawBatch:
        """The rows, ready to be written out."""
        return replace(self.rows, original=self.original)

    def best(self, most: int) -> Candidates:
        """From the likeliest. Of equal rows the earlier comes first, however the input was cut up."""
        kept = np.lexsort((self.numbers, -self.log_odds))[:most]
        rows = RawBatch.concatenate([self.rows.take(kept)])  # which lets go of the rest of the batch
        return Candidates(rows, self.original.rows(kept), self.log_odds[kept], self.numbers[kept])


@dataclass
class Shortlist:
    """Shortlists add. One holds the `top` best rows that it has seen, among at most twice as many."""

    top: int
    parts: list[Candidates]
    unknowns: Unknowns  # of all the rows seen

    def __iadd__(self, other: Shortlist) -> Shortlist:
        self.parts += other.parts
        self.unknowns += other.unknowns
        if sum(part.rows.size for part in self.parts) > 2 * self.top:
            self.parts = [self.winners()]
        return self

    def winners(self) -> Candidates:
        return Candidates.joined(self.parts).best(self.top)


class Shortlister:
    """Called on a batch, it gives that batch's shortlist."""

    def __init__(self, scorer: Scorer, decision: Decision, top: int) -> None:
        if not isinstance(top, int | np.integer) or top < 1:
            raise PusuError(f"{option('top')} takes a whole number of rows, 1 or above, not {top!r}.")
        self.scorer, self.top = scorer, int(top)
        self.positive = require_positive(scorer, decision.positive, "top")
        self.decision = replace(decision, named=True)  # a list's reasons say why each row is on it

    def __call__(self, raw: RawBatch) -> Shortlist:
        return reduce(iadd, map(self._of_piece, self.scorer.pieces(raw)))

    def _of_piece(self, raw: RawBatch) -> Shortlist:
        verdicts = Verdicts.of(self.scorer, self.scorer.read(raw))
        scores, log_prior = verdicts.scores.comparable(), self.scorer.log_prior.to_real()
        log_odds = exact_log_odds(scores, log_prior, self.positive)
        every = Candidates(raw, raw.original or raw.table, log_odds, raw.start + np.arange(raw.size))
        unknowns = Unknowns.of(verdicts, self.decision.answers(verdicts.probabilities))
        return Shortlist(self.top, [every.best(self.top)], unknowns)

    def repeats(self, winners: Candidates) -> list[str]:
        """A remark, if the list names someone more than once."""
        if not (column := self.scorer.identifier):
            return []
        keys, codes = astuple(self.scorer.read(winners.rows).categories(column))
        named = [keys[code] for code in codes.tolist() if keys[code]]
        if len(set(named)) == len(named):
            return []
        return [
            f"{column!r} repeats in the list: {len(named):,} rows have {len(set(named)):,} different values."
        ]

    def tables(self, winners: Candidates, reasons: int) -> Iterator[pa.Table]:
        """The winners in order, as `predicted` gives them. Only now are reasons worked out."""
        rows = winners.whole
        for low in range(0, rows.size, _LISTED_AT_ONCE):
            for piece in self.scorer.pieces(rows.part(low, low + _LISTED_AT_ONCE)):
                yield predicted(self.scorer, piece, self.decision, reasons)[0]

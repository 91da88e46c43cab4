"""A column of text or tokens. In plain mode its terms are words; in tuned mode, phrases and letters too."""

import re
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property, partial
from typing import Annotated, Literal, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from pusu.distributions.log_scores import LogScores
from pusu.evidence import attribution
from pusu.evidence.bags import BagFeature, FittedBag, WordContributions
from pusu.evidence.baselines import Baseline, Census
from pusu.evidence.contributions import Contrast, Contributions, Piece
from pusu.evidence.description import Scope, Term, TokenTable
from pusu.evidence.held_out import FullCounts, HeldOutEvidence, HeldOutTask, typical_weight
from pusu.evidence.likelihoods import Lidstone
from pusu.evidence.ngram_weights import LAYOUTS, NgramParams
from pusu.evidence.ngrams import WeightedNgrams, as_stacking_features
from pusu.evidence.params import FeatureParams
from pusu.evidence.protocol import CellClassifier, Context, Coverage, FittedFeature
from pusu.kernels.counts import drop_repeats
from pusu.kernels.message import classify_text
from pusu.kernels.tokens import END, START
from pusu.runtime.arrays import lengths_to_indptr
from pusu.runtime.threads import over_rows
from pusu.schema.batch import Batch
from pusu.schema.columns import BAGS, ColumnSpec, Schema
from pusu.schema.match import reads_mail
from pusu.schema.words import FOLDING, UNSPACED, Block, Signs, Tokenizer
from pusu.statistics.base import Statistics
from pusu.statistics.sparse_counts import SparseCounts, TermMatrix, TermSet
from pusu.statistics.vocabulary import Vocabulary

_LONG_TEXT_BYTES = 400  # on average; letters and pairs would add little to such texts, and cost much
_MOST_PAIRED_BYTES = 3 * 2**20  # in the sample; the pairs of more text would fill the vocabulary
_HELD_OUT_PARTS = 4  # each holds its own copy of the counts that it needs
# What one call of `classify` counts for toward deriving the whole table, and toward compiling its kernel.
_TERMS_PER_CALL, _STEPS_PER_CALL = 10_000, 20_000
_PHRASES = ("bigrams", "trigrams", "openings")
_MARKS = {START: "^", END: "$"}


class TextFeature(BagFeature, frozen=True, tag="text"):
    """Each block is a group of terms."""

    blocks: Annotated[tuple[Block, ...], Meta(min_length=1)] = ("words",)
    signs: Signs = "none"
    counting: Literal["occurrences", "presence"] = "occurrences"
    reads = ("text", "tokens")

    def __post_init__(self) -> None:
        if len(self.columns) != 1 or self.blocks[0] != "words":
            raise ValueError("a text is one column, and its first block is its words")

    @classmethod
    def for_columns(cls, schema: Schema, sample: Batch, tuned: bool) -> list[Self]:
        return [
            cls._for_column(column, sample, tuned, reads_mail(schema))
            for column in schema.texts
            if column.kind in BAGS
        ]

    @classmethod
    def _for_column(cls, column: ColumnSpec, sample: Batch, tuned: bool, mail: bool) -> Self:
        names = (column.name,)
        if column.kind == "bernoulli":
            return cls(names, "bernoulli", counting="presence")
        if column.kind == "complement":
            return cls(names, "complement")
        if not tuned:
            return cls(names, "multinomial")
        size = sample.nbytes(column.name)
        # A filter's first few messages say little of the length of the rest.
        long = column.name != "subject" if mail else size > _LONG_TEXT_BYTES * sample.size
        feature = cls.tuned(column.name, "long" if long else "short")
        blocks = tuple(block for block in feature.blocks if block != "pairs" or size < _MOST_PAIRED_BYTES)
        return replace(feature, blocks=blocks)

    @classmethod
    def tuned(cls, name: str, layout: str) -> Self:
        return cls(
            (name,), "multinomial", LAYOUTS[layout], "all" if layout == "short" else "symbols", "presence"
        )

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.blocks, self.signs)

    @property
    def term_set(self) -> TermSet:
        return TermSet(len(self.blocks), prunable=True)

    def encode(self, batch: Batch, vocabulary: Vocabulary | None, grow: bool = False) -> TermMatrix:
        assert vocabulary
        texts, parts, lengths = batch.texts(self.columns[0]), [], []
        hashes = None if batch.hashes is None or self in batch.hashes else batch.hashes.setdefault(self, [])
        for data, spans, indptr in self.tokenizer.spans(texts, hashes):
            terms = vocabulary.find(data, spans, grow)
            if self.counting == "presence":
                indptr = drop_repeats.for_workload(4 * len(terms))(indptr, terms)
            parts.append(terms[: indptr[-1]])
            lengths.append(indptr[1:] - indptr[:-1])
        return TermMatrix(
            lengths_to_indptr(np.concatenate(lengths)), np.concatenate(parts), None, texts.present
        )

    def hash_rows(self, batch: Batch) -> np.ndarray:
        if not (hashes := (batch.hashes or {}).get(self, [])):
            for _ in Tokenizer((), self.signs).spans(batch.texts(self.columns[0]), hashes):
                pass
        return np.concatenate(hashes)

    def fit(self, statistics: Statistics, params: FeatureParams, context: Context) -> FittedFeature:
        assert isinstance(statistics, SparseCounts)
        if isinstance(params, NgramParams):
            return FittedText(self, statistics, WeightedNgrams(statistics, params), context)
        return FittedText(self, statistics, Lidstone(self.term_distribution, statistics, params), context)

    @property
    def needs_full_counts(self) -> bool:
        """Most n-grams are rare, so their weights must be fitted to counts of the final size."""
        return len(self.blocks) > 1

    @property
    def weight_layout(self) -> Hashable | None:
        return self.blocks if self.needs_full_counts else None

    def default_params(
        self, schema: Schema, smoothing: float | None, weight_scale: float
    ) -> NgramParams | None:
        """Several texts of one row partly say the same, so each starts with less weight."""
        if not self.needs_full_counts:
            return None
        return NgramParams.by_default(self.blocks, smoothing, weight_scale, len(schema.texts) ** -0.5)

    def n_stacking_features(self, task: HeldOutTask) -> int:
        params = self.default_params(task.sample.schema, task.smoothing, 1.0)
        return params.n_weights(len(self.blocks)) if params else 1

    def held_out(self, task: HeldOutTask, n_rows: int, full: FullCounts | None) -> HeldOutEvidence:
        if full is None:
            return super().held_out(task, n_rows, full)
        counts, own_weights, pruned = full
        assert isinstance(counts, SparseCounts) and counts.vocabulary
        sample, n_blocks = task.sample, len(self.blocks)
        scale = typical_weight(sample.targets._replace(weights=own_weights), sample.groups)
        params = self.default_params(sample.schema, task.smoothing, scale)
        assert params
        likelihood = WeightedNgrams(counts, params)
        evidence = np.empty((params.n_weights(n_blocks), n_rows, sample.n_classes), np.float32)
        # A term that only the held-out row lifted clear of pruning would have been pruned without it.
        least = float(counts.term_totals().min(initial=np.inf)) - scale / 2 if pruned else 0.0
        # The threads below only read, so what is made on first use is made now.
        counts.arrange()
        counts.vocabulary.table()

        def fill(low: int, high: int) -> None:
            """The groups that start in these rows. Their later rows are left out too, wanted or not."""
            rows = np.flatnonzero((low <= sample.groups) & (sample.groups < high))
            if len(rows := rows[np.argsort(sample.groups[rows], kind="stable")]):
                terms, wanted = self.encode(sample.batch.take(rows), counts.vocabulary), rows < n_rows
                labels, into = sample.targets.codes[rows], (evidence, rows[wanted])
                likelihood.leave_one_out(
                    terms, labels, own_weights[rows], sample.groups[rows], wanted, least, into
                )

        over_rows(fill, n_rows, evidence.size, most=_HELD_OUT_PARTS)
        defaults = params.weights_for(n_blocks, likelihood.rows, sample.n_classes)
        return HeldOutEvidence(
            as_stacking_features(evidence, defaults, n_blocks, task),
            lambda weights: replace(params, weights=weights, tuned_rows=float(likelihood.rows)),
        )


class FittedText(FittedBag):
    feature: TextFeature

    @property
    def vocabulary(self) -> Vocabulary:
        assert self.counts.vocabulary
        return self.counts.vocabulary

    def show(self, term: int) -> str:
        text = self.vocabulary.spelling(term).translate(_MARKS)
        text = text if text.isascii() else re.sub(rf"(?<=[{UNSPACED}]) (?=[{UNSPACED}])", "", text)
        return {"stems": f"{text}…", "openings": f"{text} …"}.get(self.block_of(term), text)

    def block_of(self, term: int) -> Block:
        return self.feature.blocks[self.counts.groups[term]]

    def growth(self) -> float:
        return self.likelihood.growth if isinstance(self.likelihood, WeightedNgrams) else 0.0

    def note_unseen(self, batch: Batch, terms: TermMatrix, known: np.ndarray, coverage: Coverage) -> None:
        [name] = self.feature.columns
        present = batch.texts(name).present
        coverage.filled[name], coverage.unseen[name] = int(present.sum()), int((present & (known == 0)).sum())

    def contributions(self, batch: Batch) -> Contributions:
        return _TextContributions(self, batch)

    def baselines(self, census: Census) -> list[Baseline]:
        """Only words are judged. Pruning deletes the rare ones that foretell how many will be new."""
        counts, words = self.counts, self.counts.totals[:1]
        return [
            Baseline(
                self.feature.columns,
                self._unseen_words,
                census.blank_rate(counts.rows[None]),
                unseen=None if census.pruned else census.good_turing(counts, counts.groups == 0, words),
                terms="words",
                terms_per_cell=words.sum() / (counts.rows.sum() or 1),
            )
        ]

    def _unseen_words(self, batch: Batch) -> np.ndarray:
        words = replace(self.feature, blocks=("words",), counting="occurrences").encode(
            batch, self.vocabulary
        )
        unseen = np.diff(lengths_to_indptr(words.indices < 0)[words.indptr])
        shares = unseen / np.maximum(np.diff(words.indptr), 1)
        return np.where(batch.texts(self.feature.columns[0]).present, shares, np.nan)[:, None]

    def describe(self, scope: Scope) -> list[Term]:
        counts, feature = self.counts, self.feature
        telling = (
            self.telling(attribution.word_terms(feature.blocks, counts)) if scope is Scope.SUMMARY else None
        )
        blocks: dict[str, int] = dict(zip(feature.blocks, counts.sizes.tolist(), strict=True))
        return [
            TokenTable(feature.columns, len(counts.groups), self.weight(), counts.totals[0], blocks, telling)
        ]

    def cell_classifier(self, log_prior: LogScores) -> CellClassifier | None:
        """One fused kernel, once it is plain that many texts are coming: calling costs more than the work."""
        feature, absent, words = self.feature, self.likelihood.all_absent, self.vocabulary
        start = log_prior if absent is None else log_prior + absent
        if self.schema.by_name[feature.columns[0]].reads != "text" or start.zeros is not None:
            return None
        table = self.scorer.whole_table(_TERMS_PER_CALL)
        if table is None or table.has_zeros:
            return None
        kernel = classify_text.for_workload(_STEPS_PER_CALL)
        if kernel is classify_text.plain:
            return None
        tokenizing = (
            FOLDING,
            feature.tokenizer.last_role,
            feature.tokenizer.codes,
            feature.counting == "presence",
        )
        finding = (*words.table(), words.text, words.offsets, words.groups)
        scoring = (table.runs, table.classes, table.evidence.finite, table.defaults.finite)
        return partial(
            kernel, *tokenizing, *finding, *scoring, self.likelihood.length_norm_power, start.finite
        )


class _TextContributions(WordContributions):
    fitted: FittedText

    def __init__(self, fitted: FittedText, batch: Batch) -> None:
        feature = fitted.feature
        [self._name] = feature.columns
        self._texts = batch.texts(self._name)
        once, self._strangers = feature.counting == "presence", Vocabulary()
        words, self._token_lines = attribution.words_in(
            self._texts, feature.tokenizer, fitted.counts, once, self._strangers
        )
        super().__init__(fitted, batch, words, "" if fitted.schema.one_text else f"{self._name}: ")

    def show(self, head: int) -> str:
        stranger = head - len(self.fitted.counts.groups)
        return self.fitted.show(head) if stranger < 0 else self._strangers.spelling(stranger)

    def notes(self, contrast: Contrast) -> list[str]:
        return (
            list(self._phrases(contrast)) if len(self.fitted.feature.blocks) > 1 else super().notes(contrast)
        )

    def _phrases(self, contrast: Contrast) -> Iterator[str]:
        """For each word, the phrase that gave it most, where that is more than the word gave itself."""
        fitted, shares, directions = self.fitted, self.words.shares, np.sign(contrast.margins(self.evidence))
        pulls = contrast.margins(fitted.scorer.each(shares.indices)) * shares.data
        for line, head in enumerate(self.words.heads.tolist()):
            low, high = shares.indptr[line : line + 2]
            chief = shares.indices[low + (pulls[low:high] * directions[line]).argmax()]
            phrase = fitted.show(chief)
            longer = fitted.block_of(chief) in _PHRASES and len(phrase) > len(self.show(head))
            new = head >= len(fitted.counts.groups)
            yield "new, judged by its letters" if new else f"via “{phrase}”" if longer else ""

    def passages(self, margins: np.ndarray) -> Mapping[str, list[Piece]]:
        text, places = attribution.located(self._texts, self.fitted.feature.tokenizer)
        each = (margins[: len(self.words.times)] / self.words.times).tolist()
        pieces, done = [], 0
        for line, (low, high) in zip(self._token_lines.tolist(), places, strict=True):
            if high > done:
                word = text[max(low, done) : high]
                pieces += [
                    Piece(text[done:low]),
                    Piece(word, unknown=True) if line < 0 else Piece(word, each[line]),
                ]
                done = high
        return {self._name: [piece for piece in (*pieces, Piece(text[done:])) if piece.text]}


FEATURE = TextFeature

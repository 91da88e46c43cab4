"""The public model, and the functions that make one. Training and analysis are imported when first used."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pusu.errors import PusuError, SkippedRows, plural
from pusu.io.memory import TEXT, is_dask, open_data
from pusu.io.source import ReadOptions
from pusu.model.counts import PRUNED, Counts
from pusu.model.features import features_of
from pusu.model.format import from_bytes, read_model, to_bytes, write_model
from pusu.model.params import Estimate, Hyperparameters
from pusu.model.plan import BAGS, Label, Plan
from pusu.model.reading import labelled_rows, read_options, require_no_bare_text, unlabelled_rows
from pusu.model.scorer import Scorer
from pusu.model.single import Prediction, RowClassifier, one_row
from pusu.runtime.threads import ordered_map
from pusu.schema.batch import Batch, Rows
from pusu.training.passes import Progress, Runner, Threads, count, silent

if TYPE_CHECKING:
    from pusu.render.shown import Evaluation, Explanation


class Model:
    """A classifier. Make one with `train` or `load`. Threads may share it."""

    def __init__(
        self, plan: Plan, counts: Counts, settings: Hyperparameters, notes: Sequence[str] = ()
    ) -> None:
        self.plan, self.counts, self.settings = plan, counts, settings
        self.notes = list(notes)  # what the last reading of labelled data assumed or noticed
        self._features = features_of(plan)
        # The kernels check no bounds, so nothing may read the counts while they grow.
        self._lock = threading.RLock()

    @property
    def classes(self) -> list[Label]:
        return list(self.counts.classes.values())

    @property
    def columns(self) -> dict[str, str]:
        """Each column's kind."""
        return {column.name: column.kind for column in self.plan.columns}

    @property
    def rows(self) -> int:
        return int(self.counts.rows.sum())

    @property
    def estimate(self) -> Estimate | None:
        return self.settings.estimate

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.plan, self._features, self.counts, self.settings)

    @cached_property
    def _classifier(self) -> RowClassifier:
        return RowClassifier(self.scorer)

    def predict(self, data: Any, min_confidence: float | None = None) -> Any:
        """Each row's class. With `min_confidence`, None where the class is less likely than that."""
        if is_dask(data):
            return self._by_partition("predict", data, min_confidence)
        with self._lock:
            scorer, labels = self.scorer, self.classes
            verdicts = self._each(
                data, lambda batch: scorer.decide(scorer.predict(batch), min_confidence), np.zeros(0, int)
            )
        if min_confidence is None and set(map(type, labels)) in ({int}, {float}, {bool}):
            return np.array(labels).take(verdicts)
        return np.array([*labels, None], object).take(verdicts)

    def predict_proba(self, data: Any) -> Any:
        """Each row's probabilities, with columns in the order of `classes`."""
        if is_dask(data):
            return self._by_partition("predict_proba", data)
        with self._lock:
            return self._each(data, self.scorer.predict, np.zeros((0, len(self.classes))))

    def classify(self, row: Any) -> Prediction:
        """One text, token list, dict of cells or list of cells."""
        with self._lock:
            return self._classifier.classify(row)

    def explain(self, row: Any) -> Explanation:
        """Why `classify` answers as it does."""
        from pusu.analysis.explanation import explanation
        from pusu.render.shown import Explanation

        with self._lock:
            return Explanation(**vars(explanation(self.scorer, one_row(self.plan, row))))

    def evaluate(
        self, data: Any, target: Any = None, *, weight: Any = None, progress: Progress = silent
    ) -> Evaluation:
        from pusu.analysis.evaluation import evaluation, outcomes
        from pusu.render.shown import Evaluation

        with self._lock, self._labelled(data, target, weight, progress) as (runner, rows):
            result = evaluation(self.scorer, runner.total(rows, partial(outcomes, self.scorer), "Scoring"))
        self.notes += _warned(result.unlabelled)
        return Evaluation(**vars(result))

    def inspect(self) -> dict[str, Any]:
        """The priors, each column's table and the most telling words, as JSON values."""
        from pusu.analysis.summary import summary

        with self._lock:
            return summary(self.scorer)

    def to_sql(self, dialect: str, table: str, prefix: str = "") -> str:
        """One SELECT that scores a table in "sqlite", "duckdb" or "postgres"."""
        from pusu.export.sql import to_sql

        with self._lock:
            return to_sql(self.scorer, dialect, table, prefix)

    def learn(
        self, data: Any, target: Any = None, *, weight: Any = None, progress: Progress = silent
    ) -> Model:
        """Add rows, in place. If any cannot be read, none is added."""
        return self._add(self._count(data, target, weight, progress))

    def unlearn(
        self, data: Any, target: Any = None, *, weight: Any = None, progress: Progress = silent
    ) -> Model:
        """Take out rows that were learned, in place. If that cannot be done exactly, nothing changes."""
        taken = self._count(data, target, weight, progress)
        with self._lock:
            rest = self.counts - taken
            if not rest.classes:
                raise PusuError("That would leave the model with no rows. Delete it instead.")
            self.counts = rest
            return self._changed()

    def __add__(self, other: Model) -> Model:
        if not isinstance(other, Model):
            return NotImplemented
        self.plan.require_same(other.plan)
        with self._lock:
            merged = Model(self.plan.showing(other.plan), self.counts.copy(), self.settings)
        with other._lock:
            return merged._add(other.counts)

    def __radd__(self, other: object) -> Model:
        """So that `sum` works."""
        return Model(self.plan, self.counts.copy(), self.settings) if other == 0 else NotImplemented

    def save(self, path: str | os.PathLike[str]) -> None:
        with self._lock:
            write_model(path, self.plan, self.counts, self.settings)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return _unpickled, (to_bytes(self.plan, self.counts, self.settings),)

    def __repr__(self) -> str:
        sizes = map(plural, (self.rows, len(self.classes), len(self.plan.used)), ("row", "class", "column"))
        return f"<pusu.Model: {'tuned' if self.plan.tuned else 'plain'}, {', '.join(sizes)}>"

    def _repr_html_(self) -> str:
        from pusu.render.html import in_notebook

        return in_notebook("model", self.inspect())

    def _each(self, data: Any, answer: Callable[[Batch], np.ndarray], nothing: np.ndarray) -> np.ndarray:
        batches = () if isinstance(data, list | tuple) and not data else unlabelled_rows(self.plan, data)
        parts = list(ordered_map(answer, (piece for batch in batches for piece in self.scorer.pieces(batch))))
        return parts[0] if len(parts) == 1 else np.concatenate([nothing, *parts])

    def _by_partition(self, method: str, frame: Any, *arguments: Any) -> Any:
        from pusu.training.cluster import by_partition

        return by_partition(self, method, frame, arguments)

    @contextmanager
    def _labelled(
        self, data: Any, target: Any, weight: Any, progress: Progress
    ) -> Iterator[tuple[Runner, Rows]]:
        require_no_bare_text(self.plan, data)
        with _runner(
            data, target, read_options(self.plan, None, True, target), self.plan.one_text, None, progress
        ) as runner:
            yield runner, labelled_rows(self.plan, runner.source, target, weight)
            self.notes = list(runner.source.notes)

    def _count(self, data: Any, target: Any, weight: Any, progress: Progress) -> Counts:
        with self._labelled(data, target, weight, progress) as (runner, rows):
            counts = count(runner, rows, self.plan, self._features)
        if not counts.classes and counts.unlabelled:
            raise PusuError("No row has a label, so nothing was changed.")
        self.notes += _warned(counts.unlabelled)
        return counts

    def _add(self, counts: Counts) -> Model:
        with self._lock:
            was_pruned = self.counts.pruned
            self.counts += counts
            self.notes += [PRUNED] if self.counts.pruned and not was_pruned else []
            return self._changed()

    def _changed(self) -> Model:
        for derived in ("scorer", "_classifier"):
            self.__dict__.pop(derived, None)
        return self


def train(
    data: Any,
    target: Any = None,
    *,
    plain: bool = False,
    columns: Mapping[Any, str] | str | None = None,
    smoothing: float | None = None,
    prior: str | Mapping[Any, float] | Sequence[float] | None = None,
    weight: Any = None,
    like: Model | str | os.PathLike[str] | None = None,
    min_count: float | None = None,
    max_words: int | None = None,
    positive: Any = None,
    max_false_positive_rate: float | None = None,
    estimate: bool = False,
    cluster: Any = None,
    reading: ReadOptions | None = None,
    progress: Progress = silent,
) -> Model:
    """Train a classifier. docs/python.md describes each option.

    `data` is one or more paths, a dataframe, a dict of columns, a list of dicts, texts or token lists, a 2-D
    array or a sparse matrix. `target` is a column's name, or the labels themselves.
    """
    from pusu.training.options import Options
    from pusu.training.train import train_afresh, train_like

    options = Options(
        plain, columns, smoothing, prior, min_count, max_words, positive, max_false_positive_rate, estimate
    )
    if other := like if isinstance(like, Model | None) else load(like):
        with _runner(
            data,
            target,
            read_options(other.plan, reading, True, target),
            other.plan.one_text,
            cluster,
            progress,
        ) as runner:
            trained = train_like(runner, target, weight, options, other.plan, other.settings)
    else:
        by_name = columns if isinstance(columns, Mapping) else {}
        names = tuple(str(name) for name in (target, weight, *by_name) if isinstance(name, str | int))
        # Lists of strings are tokens, unless the kinds asked for show that they are rows of a table.
        tabular = TEXT not in by_name if by_name else columns not in (None, "text", *BAGS)
        with _runner(
            data,
            target,
            replace(reading or ReadOptions(), expected=names),
            False if tabular else None,
            cluster,
            progress,
        ) as runner:
            trained = train_afresh(runner, target, weight, options)
    notes = [*runner.source.notes, *_warned(trained.counts.unlabelled), *trained.notes]
    return Model(trained.plan, trained.counts, trained.settings, notes)


def load(path: str | os.PathLike[str]) -> Model:
    return Model(*read_model(path))


def _unpickled(data: bytes) -> Model:
    return Model(*from_bytes(data))


def _warned(unlabelled: int) -> list[str]:
    notes = (
        [f"Skipped {plural(unlabelled, 'row')} with no label (empty, or a marker such as NA)."]
        if unlabelled
        else []
    )
    for note in notes:
        warnings.warn(note, SkippedRows, stacklevel=3)
    return notes


@contextmanager
def _runner(
    data: Any, target: Any, options: ReadOptions, tokens: bool | None, cluster: Any, progress: Progress
) -> Iterator[Runner]:
    if cluster is None and not is_dask(data):
        # With the labels given apart, a list of strings is texts and not paths.
        yield Threads(open_data(data, options, not isinstance(target, str | int | None), tokens), progress)
        return
    from pusu.training.cluster import on_dask

    with on_dask(data, options, cluster) as runner:
        yield runner

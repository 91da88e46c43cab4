"""The public model, and the functions that make one."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from pusu.analysis.evaluation import evaluation, outcomes
from pusu.analysis.explanation import explanation
from pusu.analysis.summary import summary
from pusu.data.batches import Batch, Rows
from pusu.data.memory import TEXT, open_data
from pusu.data.source import ReadOptions
from pusu.errors import PusuError, plural
from pusu.kernels.threads import in_order
from pusu.model.counts import Counts
from pusu.model.features import features_of
from pusu.model.file import from_bytes, read_model, to_bytes, write_model
from pusu.model.plan import Label, Plan
from pusu.model.scorer import Scorer
from pusu.model.settings import Estimate, Settings
from pusu.model.single import Prediction, RowClassifier, as_matrix, one_row
from pusu.render.shown import Evaluation, Explanation
from pusu.training import train as training
from pusu.training.cluster import is_dask, on_dask
from pusu.training.options import Options
from pusu.training.passes import Progress, Runner, Threads, silent
from pusu.training.planner import rows_under


class Model:
    """A classifier. Make one with `train` or `load`. Threads may share it."""

    def __init__(self, plan: Plan, counts: Counts, settings: Settings, notes: Sequence[str] = ()) -> None:
        self.plan, self.counts, self.settings = plan, counts, settings
        self.notes = list(notes)  # what the last reading of data assumed or noticed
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
    def _rows(self) -> RowClassifier:
        return RowClassifier(self.scorer)

    def predict(self, data: Any, min_confidence: float | None = None) -> Any:
        """Each row's class. With `min_confidence`, None where the class is less likely than that."""
        if is_dask(data):
            return _by_partition(self, "predict", data, min_confidence)
        with self._lock:
            scorer = self.scorer
            verdicts = self._each(
                data, lambda batch: scorer.decide(scorer.predict(batch), min_confidence), np.zeros(0, int)
            )
        plain = (
            min_confidence is None
            and len(set(map(type, scorer.labels))) == 1
            and not isinstance(scorer.labels[0], str)
        )
        return (np.array(scorer.labels) if plain else np.array([*scorer.labels, None], object)).take(verdicts)

    def predict_proba(self, data: Any) -> Any:
        """Each row's probabilities, with columns in the order of `classes`."""
        if is_dask(data):
            return _by_partition(self, "predict_proba", data)
        with self._lock:
            return self._each(data, self.scorer.predict, np.zeros((0, len(self.classes))))

    def _each(self, data: Any, answer: Any, nothing: np.ndarray) -> np.ndarray:
        if isinstance(data, list | tuple) and not data:
            return nothing
        pieces = (piece for batch in self.read(data) for piece in self.scorer.pieces(batch))
        parts = list(in_order(answer, pieces)) or [nothing]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def classify(self, row: Any) -> Prediction:
        """One text, token list, dict of cells or list of cells."""
        with self._lock:
            return self._rows.classify(row)

    def explain(self, row: Any) -> Explanation:
        """Why `classify` answers as it does."""
        with self._lock:
            return Explanation(**vars(explanation(self.scorer, one_row(self.plan, row))))

    def evaluate(
        self, data: Any, target: Any = None, *, weight: Any = None, progress: Progress = silent
    ) -> Evaluation:
        with self._lock, self._labelled(data, target, weight, progress) as (runner, rows):
            measure = (
                partial(outcomes, self.scorer) if isinstance(runner, Threads) else partial(_outcomes, self)
            )
            result = evaluation(self.scorer, runner.total(rows, measure, "Scoring"))
        self.notes += _warned(result.unlabelled)
        return Evaluation(**vars(result))

    def inspect(self) -> dict[str, Any]:
        """The priors, each column's table and the most telling words, as JSON values."""
        with self._lock:
            return summary(self.scorer)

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
            return _from_bytes, (to_bytes(self.plan, self.counts, self.settings),)

    def __repr__(self) -> str:
        sizes = (
            plural(self.rows, "row"),
            plural(len(self.classes), "class"),
            plural(len(self.plan.used), "column"),
        )
        return f"<pusu.Model: {'tuned' if self.plan.tuned else 'plain'}, {', '.join(sizes)}>"

    def _repr_html_(self) -> str:
        from pusu.render.html import in_notebook

        return in_notebook("model", self.inspect())

    def reading(
        self, options: ReadOptions | None = None, labelled: bool = False, target: Any = None
    ) -> ReadOptions:
        """The options under which a file is opened for this model."""
        target = target if isinstance(target, str) else self.plan.target
        names = [column.name for column in self.plan.used] + ([target] if target else [])
        return replace(
            options or ReadOptions(), expected=tuple(names), lines=self.plan.one_text and not labelled
        )

    def read(self, data: Any) -> Rows:
        """Unlabelled data as batches under this model's names."""
        single = len(self.plan.used) == 1 and not (
            isinstance(data, list) and str(data[0]).endswith(_FILE_ENDINGS) and not self.plan.one_text
        )
        if (
            self.plan.one_text
            and isinstance(data, str)
            and not os.path.exists(data)
            and (" " in data or "." not in data)
            and data != "-"
        ):
            raise PusuError(
                "A string here is the path of a file, and there is no such file. For one text, call `classify`."
            )
        return rows_under(
            self.plan,
            self._fitting(open_data(data, self.reading(), single, self.plan.one_text)),
            labelled=False,
        )

    def _fitting(self, source: Any) -> Any:
        return as_matrix(source) if self.plan.used and self.plan.used[0].reads == "matrix" else source

    @contextmanager
    def _labelled(
        self, data: Any, target: Any, weight: Any, progress: Progress
    ) -> Iterator[tuple[Runner, Rows]]:
        with _runner(
            data, target, self.reading(None, True, target), None, progress, self.plan.one_text
        ) as runner:
            yield runner, rows_under(self.plan, self._fitting(runner.source), target, weight)
            self.notes = list(runner.source.notes)

    def _count(self, data: Any, target: Any, weight: Any, progress: Progress) -> Counts:
        with self._labelled(data, target, weight, progress) as (runner, rows):
            counts = training.count(runner, rows, self.plan, self._features)
        if not counts.classes and counts.unlabelled:
            raise PusuError("No row has a label, so nothing was changed.")
        self.notes += _warned(counts.unlabelled)
        return counts

    def _add(self, counts: Counts) -> Model:
        with self._lock:
            was_pruned = self.counts.pruned
            self.counts += counts
            self.notes += [training.PRUNED] if self.counts.pruned and not was_pruned else []
            return self._changed()

    def _changed(self) -> Model:
        for derived in ("scorer", "_rows"):
            self.__dict__.pop(derived, None)
        return self


_FILE_ENDINGS = (".csv", ".tsv", ".parquet", ".jsonl", ".xlsx", ".gz")


def _from_bytes(data: bytes) -> Model:
    return Model(*from_bytes(data))


def _outcomes(model: Model, batch: Batch) -> Any:
    return outcomes(model.scorer, batch)


def _by_partition(model: Model, method: str, frame: Any, *arguments: Any) -> Any:
    from dask.delayed import delayed

    shared = delayed(model, name=f"pusu-model-{os.urandom(8).hex()}", traverse=False)
    return frame.map_partitions(
        _partition, shared, method, *arguments, meta=_partition(frame._meta, model, method, *arguments)
    )


def _partition(frame: Any, model: Model, method: str, *arguments: Any) -> Any:
    import pandas

    answers = getattr(model, method)(frame, *arguments)
    if answers.ndim == 1:
        return pandas.Series(answers, frame.index, answers.dtype, "predicted")
    return pandas.DataFrame(answers, frame.index, [f"p_{label}" for label in model.classes])


def _warned(unlabelled: int) -> list[str]:
    notes = [f"Skipped {plural(unlabelled, 'row')} with no label."] if unlabelled else []
    for note in notes:
        warnings.warn(note, SkippedRows, stacklevel=3)
    return notes


class SkippedRows(UserWarning):
    """Some rows had no label."""


@contextmanager
def _runner(
    data: Any, target: Any, options: ReadOptions, cluster: Any, progress: Progress, tokens: bool | None
) -> Iterator[Runner]:
    if cluster is not None or is_dask(data):
        with on_dask(data, options, cluster) as runner:
            yield runner
    else:
        yield Threads(open_data(data, options, not isinstance(target, str | int | None), tokens), progress)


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
    options = Options(
        plain, columns, smoothing, prior, min_count, max_words, positive, max_false_positive_rate, estimate
    )
    other = like if isinstance(like, Model | None) else load(like)
    named = [
        name
        for name in (target, weight, *(columns if isinstance(columns, Mapping) else ()))
        if isinstance(name, str | int)
    ]
    reading = (
        other.reading(reading, True, target)
        if other
        else replace(reading or ReadOptions(), expected=tuple(map(str, named)))
    )
    tabular = (isinstance(columns, Mapping) and TEXT not in columns) or columns in (
        "categorical",
        "gaussian",
        "binned",
        "number",
    )
    with _runner(
        data, target, reading, cluster, progress, other.plan.one_text if other else False if tabular else None
    ) as runner:
        if other:
            trained = training.train_like(runner, target, weight, options, other.plan, other.settings)
        else:
            trained = training.train(runner, target, weight, options)
    return Model(
        trained.plan,
        trained.counts,
        trained.settings,
        [*runner.source.notes, *_warned(trained.counts.unlabelled), *trained.notes],
    )


def load(path: str | os.PathLike[str]) -> Model:
    return Model(*read_model(path))

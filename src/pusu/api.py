"""The public model, and the functions that make one. Training and analysis are imported when first used."""

import os
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import numpy as np
lazy import pyarrow as pa

from pusu.analysis.decision import Decision, GivenCost
from pusu.analysis.drift import drift
from pusu.cells.batch import RawBatch
from pusu.errors import PusuError, SkippedRows, plural
from pusu.evidence.protocol import Coverage
from pusu.io.memory import is_dask
from pusu.io.privacy import PUBLIC, Privacy
from pusu.io.python_rows import TEXT
from pusu.io.rows import Rows
from pusu.io.source import ReadOptions
from pusu.model.counts import NOTHING_LEARNED, PRUNED, Counts
from pusu.model.format import Parts, from_bytes, read_model, to_bytes, write_model
from pusu.model.params import Estimate, Hyperparameters
from pusu.model.plan import Plan
from pusu.model.scorer import Scorer
from pusu.model.single import Prediction, RowClassifier
from pusu.runtime.sums import add_up
from pusu.runtime.threads import ordered_map
from pusu.schema.columns import ColumnSpec, Label
from pusu.schema.match import labelled_rows, one_row, read_options, require_no_bare_text, unlabelled_rows
from pusu.training.opening import open_for_new_model, open_runner
from pusu.training.outgrowing import outgrows_tuning
from pusu.training.runners import Progress, Runner, Threads, count, silent
from pusu.wording import Worded, option
lazy from pusu.analysis.evaluation import evaluate
lazy from pusu.analysis.explanation import explanation
lazy from pusu.analysis.learned import Listing, first_not_learned
lazy from pusu.analysis.listing import listed
lazy from pusu.analysis.partitions import by_partition
lazy from pusu.analysis.summary import summary
lazy from pusu.export.sql import to_sql
lazy from pusu.render.html import in_notebook
lazy from pusu.render.shown import Evaluation, Explanation
lazy from pusu.training.fitting import Trained
lazy from pusu.training.options import Options
lazy from pusu.training.pipeline import train_afresh, train_like
lazy from pusu.training.retuning import retune


class Model:
    """A classifier. Make one with `train`, `empty` or `load`. Threads may share it."""

    def __init__(
        self,
        plan: Plan,
        counts: Counts,
        params: Hyperparameters,
        notes: Sequence[str] = (),
        privacy: Privacy = PUBLIC,
    ) -> None:
        self.plan, self.counts, self.params = plan, counts, params
        self._privacy = privacy  # of every file that it came from
        self.notes: list[str] = list(
            map(Worded, notes)
        )  # what the last reading of labelled data assumed or noticed
        # The kernels check no bounds, so nothing may read the counts while they grow.
        self._lock = threading.RLock()

    @property
    def classes(self) -> list[Label]:
        """The labels, sorted."""
        return list(self.counts.classes.values())

    @property
    def positive(self) -> Label | None:
        """The class that matters: the one named in training, or else the rarer of two."""
        with self._lock:
            place = self.scorer.positive if self.rows else None
            return None if place is None else self.classes[place]

    @property
    def columns(self) -> dict[str, str]:
        """Each column's kind."""
        return {column.name: column.kind for column in self.plan.columns}

    @property
    def rows(self) -> int:
        """How many rows it has learned."""
        return int(self.counts.rows.sum())

    @property
    def estimate(self) -> Estimate | None:
        """The `accuracy`, `log_loss`, `roc_auc`, `top_tenth` and `baseline_accuracy` expected on new rows.

        It is None if nothing was estimated. Where they apply, its `new_groups` and `later` have the same.
        """
        return self.params.estimate

    @cached_property
    def scorer(self) -> Scorer:
        """For pusu's own use; it may change in any release."""
        return Scorer(self.plan, self.counts, self.params)

    @cached_property
    def _classifier(self) -> RowClassifier:
        return RowClassifier(self.scorer)

    def predict(
        self,
        data: Any,
        min_confidence: float | None = None,
        *,
        positive: Any = None,
        threshold: float | None = None,
        cost: GivenCost | None = None,
        top: int | None = None,
        reasons: int = 0,
    ) -> Any:
        """Each row's class, as an array; for a Dask dataframe, as a lazy series.

        With `top` or `reasons` it is a `pyarrow.Table` instead: the data's columns, `predicted`, `p_<class>`
        and `reason_1` onward. `to_pandas()` and `to_pylist()` convert it.

        Args:
            data: paths or patterns, a dataframe, a dict of columns, a list of dicts, texts or token lists, an
                array or a sparse matrix. Columns are matched to training's by name.
            min_confidence: a probability. A row whose class is less likely than this gets None.
            positive: the class that matters. By default the one named in training, or else the rarer of two.
            threshold: a probability. The positive class is the verdict where it is at least this likely.
            cost: such as {"missed": 9, "false_alarm": 1}, or "missed=9,false_alarm=1". It sets the threshold
                at which the expected cost is least.
            top: give only this many rows, from the likeliest to be positive. The column `row` has each one's
                place in the data, counted from 0, except for a Dask dataframe.
            reasons: how many to give for each row. They are for the positive class where that was named or
                `top` is given, and otherwise for the verdict.
        """
        choices = {
            "positive": positive,
            "threshold": threshold,
            "cost": cost,
            "min_confidence": min_confidence,
        }
        if is_dask(data) and top is None and not reasons:
            return self._by_partition("predict", data, **choices)
        with self._lock:
            labels, decision = self.classes, Decision.of(self.scorer, **choices)
            if top is not None or reasons:
                return self._listed(data, decision, top, reasons)
            verdicts = self._each(data, decision.answers)
        if min_confidence is None and set(map(type, labels)) in ({int}, {float}, {bool}):
            return np.array(labels).take(verdicts)
        return np.array([*labels, None], object).take(verdicts)

    def predict_proba(self, data: Any) -> Any:
        """Each row's probabilities, as an array of (rows, classes) in the order of `classes`.

        Args:
            data: paths or patterns, a dataframe, a dict of columns, a list of dicts, texts or token lists, an
                array or a sparse matrix. Columns are matched to training's by name.
        """
        if is_dask(data):
            return self._by_partition("predict_proba", data)
        with self._lock:
            return self._each(data, lambda probabilities: probabilities)

    def classify(self, row: Any) -> Prediction:
        """One row's `label` and `probabilities`. For a single row this is quicker than `predict`.

        Args:
            row: a text, a list of tokens, a dict of cells, or a list of cells in training's order. None is a
                missing cell. A column that a dict leaves out is skipped.
        """
        with self._lock:
            return self._classifier.classify(row)

    def explain(self, row: Any) -> Explanation:
        """Why `classify` answers as it does: terms of evidence that add up to each class's score.

        Args:
            row: a text, a list of tokens, a dict of cells, or a list of cells in training's order. None is a
                missing cell. A column that a dict leaves out is skipped.
        """
        with self._lock:
            return Explanation(**vars(explanation(self.scorer, one_row(self.plan, row))))

    def evaluate(
        self,
        data: Any,
        target: Any = None,
        *,
        weight: Any = None,
        positive: Any = None,
        threshold: float | None = None,
        cost: GivenCost | None = None,
        min_confidence: float | None = None,
        by: str | int | None = None,
        progress: Progress = silent,
    ) -> Evaluation:
        """Accuracy, log loss, ROC AUC, calibration, confusions, lift and thresholds on labelled rows.

        `learned` is how many of the rows equal one that the model has learned. Where that is many more than
        chance explains, `flattered` is true, and `estimate` is the better guide. A label that the model lacks
        counts as wrong, and it is an error if it lacks them all. It sets `notes`.

        Args:
            data: paths or patterns, a dataframe, a dict of columns, a list of dicts, texts or token lists, an
                array or a sparse matrix. Columns are matched to training's by name.
            target: the labels, or their column. By default, the column that held them in training.
            weight: the rows' weights, or their column. By default training's, where the data has it.
            positive: the class that matters. By default the one named in training, or else the rarer of two.
            threshold: a probability. The positive class is the verdict where it is at least this likely.
            cost: such as {"missed": 9, "false_alarm": 1}, or "missed=9,false_alarm=1". It sets the threshold
                at which the expected cost is least.
            min_confidence: a probability. `coverage` is the share of the rows whose verdict is that likely,
                and `answered_accuracy` is on those.
            by: any column of the data. `segments` has figures for each of its values, months or ranges.
            progress: called with what is being done, and the share of it that is finished.
        """
        with self._lock, self._labelled(data, target, weight, progress) as (runner, rows):
            decision = Decision.of(self.scorer, positive, threshold, cost, min_confidence)
            result, coverage = evaluate(self.scorer, runner, rows, decision, by)
        self.notes += [*_warned(result.unlabelled), *_drifted(self.scorer, coverage, stacklevel=3)]
        return Evaluation(**vars(result))

    def inspect(self) -> dict[str, Any]:
        """The priors, each column's table and the most telling words, as JSON values."""
        with self._lock:
            return summary(self.scorer)

    def to_sql(self, dialect: str, table: str, prefix: str = "") -> str:
        """One SELECT that returns a table's columns, then `predicted` and `p_<class>` for each class.

        Args:
            dialect: "sqlite", "duckdb" or "postgres".
            table: the table or view to score; may be "schema.table".
            prefix: goes before the name of each added column.
        """
        with self._lock:
            return to_sql(self.scorer, dialect, table, prefix)

    def learn(
        self,
        data: Any,
        target: Any = None,
        *,
        weight: Any = None,
        keep_tuning: bool = False,
        progress: Progress = silent,
    ) -> Model:
        """Add rows, in place, and return the model. If any cannot be read, none is added.

        Given more rows than it was tuned on, across its classes, it tunes again on them, and `notes` says so.

        Args:
            data: paths or patterns, a dataframe, a dict of columns, a list of dicts, texts or token lists, an
                array or a sparse matrix. Columns are matched to training's by name.
            target: the labels, or their column. By default, the column that held them in training.
            weight: the rows' weights, or their column. By default training's, where the data has it.
            keep_tuning: only add the counts, however many rows there are.
            progress: called with what is being done, and the share of it that is finished.
        """
        with self._lock:
            if not self.counts.classes:
                require_no_bare_text(self.plan, data)
                return self._become(_first_lesson(data, target, weight, keep_tuning, progress))
        with self._labelled(data, target, weight, progress) as (runner, rows):
            counts, privacy, notes = self._count(runner, rows), Privacy.of(runner.source.origins), []
            with self._lock:
                if (
                    self.plan.tuned
                    and not keep_tuning
                    and outgrows_tuning(self.counts, self.params.rows, counts)
                ):
                    retuned = retune(Trained(self.plan, self.counts, self.params), counts, runner, rows)
                    self.params, notes = retuned.params, retuned.notes
                notes += self._add(counts, privacy)
        self.notes += [*_warned(counts.unlabelled), *notes]
        return self

    def unlearn(
        self, data: Any, target: Any = None, *, weight: Any = None, progress: Progress = silent
    ) -> Model:
        """Take out rows that were learned, in place. If that cannot be done exactly, nothing changes.

        A model of up to 200,000 rows has a record of them, and refuses any row that is not in it.

        Args:
            data: paths or patterns, a dataframe, a dict of columns, a list of dicts, texts or token lists, an
                array or a sparse matrix. Columns are matched to training's by name.
            target: the labels, or their column. By default, the column that held them in training.
            weight: the rows' weights, or their column. By default training's, where the data has it.
            progress: called with what is being done, and the share of it that is finished.
        """
        if not self.rows:
            raise PusuError(NOTHING_LEARNED)
        with self._labelled(data, target, weight, progress) as (runner, rows):
            taken = self._count(runner, rows)
            self._require_learned(taken, runner, rows)
        self.notes += _warned(taken.unlabelled)
        with self._lock:
            rest = self.counts - taken
            if not rest.classes:
                raise PusuError("That would leave the model with no rows. Delete it instead.")
            self.counts = rest
            return self._changed()

    def __add__(self, other: Model) -> Model:
        """A new model with the counts of both, and this one's tuning. They must have the same plan."""
        if not isinstance(other, Model):
            return NotImplemented
        if not (self.rows and other.rows):
            return 0 + (self if self.rows else other)
        self.plan.require_same(other.plan)
        with self._lock:
            merged = Model(
                self.plan.showing(other.plan), self.counts.copy(), self.params, privacy=self._privacy
            )
        with other._lock:
            merged.notes += merged._add(other.counts, other._privacy)
        return merged

    def __radd__(self, other: object) -> Model:
        """So that `sum` works."""
        if other != 0:
            return NotImplemented
        return Model(self.plan, self.counts.copy(), self.params, privacy=self._privacy)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file of data, which is as sensitive as the training rows.

        The file is no more readable than those that the model was trained on, learned or was loaded from.

        Args:
            path: where to. A model or an empty file that is there is replaced in one step. Any other file
                is refused.
        """
        with self._lock:
            write_model(path, Parts(self.plan, self.counts, self.params), self._privacy)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return _unpickled, (to_bytes(Parts(self.plan, self.counts, self.params)), self._privacy)

    def __repr__(self) -> str:
        sizes = map(
            plural,
            (self.rows, len(self.classes), len(self.plan.used)),
            ("row", "class", "column"),
            strict=True,
        )
        return f"<pusu.Model: {'tuned' if self.plan.tuned else 'plain'}, {', '.join(sizes)}>"

    def _repr_html_(self) -> str | None:
        return in_notebook("model", self.inspect()) if self.rows else None

    def _each(self, data: Any, answer: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`answer` of the probabilities, for one piece of the data after another."""
        scorer = self.scorer

        def score(piece: RawBatch) -> tuple[np.ndarray, Coverage]:
            coverage = Coverage()
            return answer(scorer.predict(piece, coverage)), coverage

        batches = () if isinstance(data, list | tuple) and not data else unlabelled_rows(self.plan, data)
        scored = list(ordered_map(score, (piece for batch in batches for piece in scorer.pieces(batch))))
        if (coverage := add_up(coverage for _, coverage in scored)) is None:
            return answer(np.zeros((0, len(scorer.labels))))
        _drifted(scorer, coverage)
        return scored[0][0] if len(scored) == 1 else np.concatenate([answers for answers, _ in scored])

    def _listed(self, data: Any, decision: Decision, top: int | None, reasons: int) -> pa.Table:
        if is_dask(data):
            with open_runner(data, None, read_options(self.plan, None, False), None, None, silent) as runner:
                rows = unlabelled_rows(self.plan, runner.source)
                table, unknowns = listed(self.scorer, runner, rows, decision, top, reasons)
        else:
            rows = unlabelled_rows(self.plan, data)
            table, unknowns = listed(self.scorer, Threads(rows.source), rows, decision, top, reasons)
        _drifted(self.scorer, unknowns.coverage)
        return table

    def _by_partition(self, method: str, frame: Any, **options: Any) -> Any:
        return by_partition(self, method, frame, options)

    @contextmanager
    def _labelled(
        self, data: Any, target: Any, weight: Any, progress: Progress
    ) -> Iterator[tuple[Runner, Rows]]:
        require_no_bare_text(self.plan, data)
        with open_runner(
            data, target, read_options(self.plan, None, True, target), self.plan.one_text, None, progress
        ) as runner:
            yield runner, labelled_rows(self.plan, runner.source, target, weight)
            self.notes = list(map(Worded, runner.source.notes))

    def _count(self, runner: Runner, rows: Rows) -> Counts:
        counts = count(runner, rows, self.plan, self.plan.features)
        if not counts.classes and counts.unlabelled:
            raise PusuError("No row has a label, so nothing was changed.")
        return counts

    def _require_learned(self, taken: Counts, runner: Runner, rows: Rows) -> None:
        """Counts do not know where their rows were, so a refusal reads the data again to name one."""
        with self._lock:
            record = None if self.counts.pruned else self.counts.record
        if record and taken.record and not record.includes(taken.record):
            number, why = first_not_learned(
                record, runner.total(rows, partial(Listing.of, self.plan), "Checking")
            )
            raise PusuError(f"{runner.locate(rows, number)}: {why}. Nothing was changed.")

    def _add(self, counts: Counts, privacy: Privacy) -> list[str]:
        """Returns what there is to say of it."""
        self._privacy |= privacy
        was_pruned = self.counts.pruned
        self.counts += counts
        self._changed()
        return [PRUNED] if self.counts.pruned and not was_pruned else []

    def _become(self, other: Model) -> Model:
        self.plan, self.counts, self.params, self.notes = other.plan, other.counts, other.params, other.notes
        self._privacy |= other._privacy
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
    simple: bool = False,
    columns: Mapping[Any, str] | str | None = None,
    smoothing: float | None = None,
    prior: str | Mapping[Any, float] | Sequence[float] | None = None,
    variance: str | None = None,
    group: str | int | None = None,
    time: str | int | None = None,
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
    """Train a classifier. Any mistake in the input raises `PusuError`.

    Args:
        data: paths or patterns, a dataframe, a dict of columns, a list of dicts, texts or token lists, a 2-D
            array or a sparse matrix.
        target: the labels, or their column: a name, a position counted from 1, or "last".
        plain: make the textbook model, with no tuning.
        simple: tune, but keep to single columns: no pairs, trees or covariance.
        columns: kinds by name, such as {"zip": "categorical"}, or one kind for all. The rest are inferred.
        smoothing: what is added to every count: 1 in plain mode, and tuned otherwise. 0 implies `plain`.
        prior: "smoothed" (the default), "frequency", "tokens", "uniform", a dict of numbers by label, or
            numbers in the order of the classes.
        variance: of a gaussian column: "population" (the default) divides by n, and "sample" by n - 1.
        group: a column, such as a customer's number, whose rows of one value are held out together.
        time: the column of dates or numbers that orders the rows, for `estimate.later`.
        weight: the rows' weights, or their column. A row of weight 0 is absent.
        like: a model, or its path, whose plan and tuning to reuse, so that the two can be added.
        min_count: delete a text's terms that were counted fewer times. The model can then not unlearn.
        max_words: keep only this many of a text's commonest terms; likewise.
        positive: the class that matters, which curves, reasons and lists are then about.
        max_false_positive_rate: a limit on that class's false alarms, such as 0.001, which sets a threshold.
        estimate: estimate accuracy in plain mode too. Tuned mode always does.
        cluster: a Dask scheduler's address, or a client, whose workers count the files.
        reading: `ReadOptions`, where a guess about a file is wrong.
        progress: called with what is being done, and the share of it that is finished.
    """
    options = Options(
        plain,
        columns,
        smoothing,
        prior,
        min_count,
        max_words,
        positive,
        max_false_positive_rate,
        estimate,
        variance=variance,
        simple=simple,
        group=None if group is None else str(group),
        time=None if time is None else str(time),
    )
    other = like if isinstance(like, Model | None) else load(like)
    if other is None:
        return _afresh(data, target, weight, options, reading, cluster, progress)
    if not other.rows:
        raise PusuError(
            f"The model given as {option('like')} has no rows, and so no plan. Leave that option out."
        )
    reading = read_options(other.plan, reading, True, target)
    with open_runner(data, target, reading, other.plan.one_text, cluster, progress) as runner:
        trained = train_like(runner, target, weight, options, other.plan, other.params)
    return _model(trained, runner, other._privacy)


def empty() -> Model:
    """A text model with no rows, for `learn` to teach. Its first rows may be of one class, or be mail."""
    plan = Plan((ColumnSpec(TEXT, "multinomial", "text"),), tuned=True)
    return Model(plan, Counts.empty(), Hyperparameters())


def _first_lesson(data: Any, target: Any, weight: Any, keep_tuning: bool, progress: Progress) -> Model:
    options = Options(first_lesson=True, by_default=keep_tuning)
    return _afresh(data, target, weight, options, None, None, progress)


def _afresh(
    data: Any,
    target: Any,
    weight: Any,
    options: Options,
    reading: ReadOptions | None,
    cluster: Any,
    progress: Progress,
) -> Model:
    with open_for_new_model(data, target, weight, options, reading, cluster, progress) as runner:
        trained = train_afresh(runner, target, weight, options)
    return _model(trained, runner, PUBLIC)


def _model(trained: Trained, runner: Runner, privacy: Privacy) -> Model:
    notes = [*runner.source.notes, *_warned(trained.counts.unlabelled), *trained.notes]
    return Model(
        trained.plan, trained.counts, trained.params, notes, privacy | Privacy.of(runner.source.origins)
    )


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that this release or an earlier one saved. No code in the file is run.

    Args:
        path: the model's file.
    """
    return Model(*read_model(path), privacy=Privacy.of([os.path.abspath(path)]))


def _unpickled(data: bytes, privacy: Privacy = PUBLIC) -> Model:
    return Model(*from_bytes(data), privacy=privacy)


def _drifted(scorer: Scorer, coverage: Coverage, stacklevel: int = 4) -> list[str]:
    remarks = drift(scorer, coverage)
    for remark in remarks:
        warnings.warn(remark, stacklevel=stacklevel)
    return list(map(str, remarks))


def _warned(unlabelled: int) -> list[str]:
    notes = (
        [f"Skipped {plural(unlabelled, 'row')} with no label (empty, or a marker such as NA)."]
        if unlabelled
        else []
    )
    for note in notes:
        warnings.warn(note, SkippedRows, stacklevel=3)
    return notes

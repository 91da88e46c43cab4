"""An evaluation's figures agree with scikit-learn's."""

import json
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import metrics

import pusu
from pusu.analysis import ranking
from pusu.analysis.ranking import Ranking
from pusu.runtime.sums import add_up


def rank(probabilities, labels, weights, parts=1):
    pieces = zip(*(np.array_split(array, parts) for array in (probabilities, labels, weights)), strict=True)
    return add_up(Ranking.of(*piece) for piece in pieces)


def areas(total):
    return {label: np.trapezoid(true / true[-1], false / false[-1]) for label, true, false in total.curves()}


def two_classes(log_odds):
    return np.column_stack([expit(-log_odds), expit(log_odds)])


@pytest.mark.parametrize("bins", [2**19, 2000])
@pytest.mark.parametrize("classes", [2, 4])
def test_the_metrics_agree_with_scikit_learn(classes, bins, monkeypatch):
    monkeypatch.setattr(ranking, "_TOTAL_BINS", bins)
    random = np.random.default_rng(0)
    labels = random.integers(0, classes, 40_000)
    rows = random.normal(labels[:, None] * 0.7, 1, (40_000, 2)).round(1)
    model = pusu.train(rows[:500], labels[:500], plain=True)
    result, shares, answers = model.evaluate(rows, labels), model.predict_proba(rows), model.predict(rows)
    assert result.confusion.tolist() == metrics.confusion_matrix(labels, answers).tolist()
    assert (result.accuracy, result.log_loss) == pytest.approx(
        (metrics.accuracy_score(labels, answers), metrics.log_loss(labels, shares))
    )
    assert [(own.precision, own.recall, own.f1, own.rows) for own in result.per_class] == [
        pytest.approx(row)
        for row in zip(*metrics.precision_recall_fscore_support(labels, answers, average=None), strict=True)
    ]
    assert result.roc_auc == pytest.approx(
        metrics.roc_auc_score(labels, shares[:, 1] if classes == 2 else shares, multi_class="ovr"), abs=1e-4
    )


def test_a_label_that_the_model_lacks_counts_as_wrong():
    result = pusu.train(["x", "y"], ["a", "b"]).evaluate(["x", "y", "y"], ["a", "B", "c"])
    assert (result.classes, result.confusion.tolist()) == (["a", "b", "c"], [[1, 0, 0], [0, 1, 0], [0, 1, 0]])


def test_labels_that_all_differ_from_the_classes_are_an_error(command, tmp_path):
    (tmp_path / "colours.csv").write_text("colour,ripe\n" + "red,yes\ngreen,no\n" * 2)
    (tmp_path / "dotted.csv").write_text("colour,ripe\nred,yes.\ngreen,no.\n")
    cause = "No label matches a class of the model: the data has 'no.', 'yes.', and the model has 'no', 'yes'"
    model = pusu.train(tmp_path / "colours.csv", "ripe")
    with pytest.raises(pusu.PusuError, match=cause):
        model.evaluate(tmp_path / "dotted.csv")
    model.save(tmp_path / "model")
    for verb in ("evaluate", "report"):
        assert cause in command(verb, "model", "dotted.csv", status=2).stderr
    assert not (tmp_path / "report.html").exists()


def test_weights_keep_their_fractions_in_the_matrix():
    model = pusu.train(["x", "y"], ["a", "b"])
    result = model.evaluate(["x", "y", "x"], ["a", "a", "b"], weight=[1, 0.5, 2])
    assert result.as_dict()["confusion"] == result.confusion.tolist() == [[1, 0.5], [2, 0]]
    assert result.commonest_confusions() == [("b", "a", 2), ("a", "b", 0.5)]


@pytest.mark.large
def test_very_many_classes_need_no_whole_matrix():
    classes = 10_000
    labels = np.arange(2 * classes) // 2
    model = pusu.train((labels + np.tile([-0.1, 0.1], classes))[:, None], labels, plain=True)
    rows, truth = np.array([[0.0], [7], [7], [9999]]), [0, 3, 3, 9999]
    model.evaluate(rows, truth)._repr_html_()  # so that imports are not measured
    tracemalloc.start()
    result = model.evaluate(rows, truth)
    figures, page = json.loads(json.dumps(result.as_dict())), result._repr_html_()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < classes**2 / 2  # bytes, of which the matrix needs eight for each cell
    assert (figures["accuracy"], figures["confusion"]) == (0.5, None) and "Commonest confusions" in page
    assert figures["confusion_cells"] == [
        {"true": 0, "predicted": 0, "rows": 1},
        {"true": 3, "predicted": 7, "rows": 2},
        {"true": 9999, "predicted": 9999, "rows": 1},
    ]


def test_roc_auc_with_many_classes_is_close():
    random = np.random.default_rng(0)
    labels = np.arange(20_000) % 64
    rows = random.normal(size=(64, 2))[labels] + random.normal(size=(20_000, 2))
    model = pusu.train(rows, labels, plain=True)
    exact = metrics.roc_auc_score(labels, model.predict_proba(rows), multi_class="ovr")
    assert model.evaluate(rows, labels).roc_auc == pytest.approx(exact, abs=0.002)


LOG_ODDS = {
    "ordinary": lambda signal: signal,
    "confident": lambda signal: 100 * signal,
    "weak": lambda signal: -2.2 + 1e-3 * signal,
    "weak but for a few rows": lambda signal: np.where(np.abs(signal) > 3.5, 100, 1e-3) * signal - 2.2,
    "tied": np.round,
    "half tied": lambda signal: np.maximum(signal, 0.5),
}


@pytest.mark.parametrize(("bins", "tolerance"), [(2**19, 1e-9), (2000, 1e-4)], ids=["exact", "binned"])
@pytest.mark.parametrize("shape", LOG_ODDS)
def test_roc_auc_at_any_scale(shape, bins, tolerance, monkeypatch):
    monkeypatch.setattr(ranking, "_TOTAL_BINS", bins)
    random = np.random.default_rng(0)
    labels, weights = random.integers(0, 2, 50_000), random.choice([0, 0.5, 3], 50_000)
    log_odds = LOG_ODDS[shape](random.normal(labels, 1))
    expected = metrics.roc_auc_score(labels, log_odds, sample_weight=weights)
    total = rank(two_classes(log_odds), labels, weights, parts=7)
    assert areas(total) == {1: pytest.approx(expected, abs=tolerance)}


def test_a_small_curve_is_exact():
    """A label of -1 is a class that the model lacks, and a class with no rows has no curve."""
    probabilities = np.array([[1, 0, 0], [0.6, 0.3, 0.1], [0.6, 0.3, 0.1], [0, 1, 0]])
    total = Ranking.of(probabilities, np.array([0, 0, 1, -1]), np.array([1.0, 2, 4, 8]))
    assert [(label, true.tolist(), false.tolist()) for label, true, false in total.curves()] == [
        (0, [0, 1, 3, 3], [0, 0, 4, 12]),
        (1, [0, 0, 4, 4], [0, 8, 10, 11]),
    ]


def test_the_order_of_adding_does_not_matter(monkeypatch):
    monkeypatch.setattr(ranking, "_TOTAL_BINS", 1000)
    random = np.random.default_rng(0)
    rows = softmax(random.normal(size=(9000, 3)), axis=1), random.integers(0, 3, 9000), np.ones(9000)
    halves = rank(*(array[2000:] for array in rows), parts=9)
    halves += pickle.loads(pickle.dumps(rank(*(array[:2000] for array in rows), parts=5)))
    np.testing.assert_equal(list(halves.curves()), list(rank(*rows).curves()))


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(ranking, "_TOTAL_BINS", 1000)
    random = np.random.default_rng(0)
    probabilities, labels = two_classes(random.normal(size=200_000)), random.integers(0, 2, 200_000)
    total = rank(probabilities, labels, np.ones(200_000), parts=400)
    assert len(pickle.dumps(total)) < 100 * 1000


def test_sampling_gives_negatives_to_every_one_of_very_many_classes():
    random, classes = np.random.default_rng(0), 3000
    batches = np.split(random.permutation(2 * classes) % classes, 60)
    uniform = np.full((100, classes), 1 / classes)
    total = add_up(Ranking.of(uniform, labels, np.ones(100)) for labels in batches)
    assert areas(total) == dict.fromkeys(range(classes), 0.5)

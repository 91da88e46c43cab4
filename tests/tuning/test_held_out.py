"""The evidence that tuning weighs for a row is the final scorer's, had the row not been learned."""

import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace
from scipy import stats

import pusu
from pusu.cells.batch import RawBatch
from pusu.distributions.log_scores import LogScores
from pusu.evidence.held_out import FOLDS, FullCounts, HeldOutTask
from pusu.evidence.params import LogRatioParams, TextbookParams
from pusu.evidence.protocol import Context
from pusu.evidence.score_test import gradients_and_hessians, score_tables
from pusu.features.binned import BinnedFeature
from pusu.features.categorical import CategoricalFeature
from pusu.io.memory import open_data
from pusu.io.source import ReadOptions
from pusu.model.counts import labelled_rows_of
from pusu.training.planner import training_rows
from pusu.training.sampling import BottomKSample, located
from pusu.tuning import screening
from pusu.tuning.candidates import Candidates
from pusu.tuning.sample import deduplicate


def raw_rows(table):
    return RawBatch.concatenate(list(training_rows(open_data(table, ReadOptions(), False), "label", None)))


def sample_of(table, **options):
    plan = pusu.train(table, "label", **options).plan
    batch, targets, _ = labelled_rows_of(plan, raw_rows(table))
    return plan, deduplicate(plan, batch, targets)


def scores_after_unlearning(feature, params, sample, rows):
    """Of some rows, from the counts of the whole sample less theirs."""
    batch, targets, every = sample.batch.take(rows), sample.targets.take(rows), np.arange(sample.n_classes)
    rest = feature.count(sample.batch, sample.targets).without(
        feature.count(batch, targets), every, every >= 0
    )
    scores = LogScores(np.zeros((len(rows), sample.n_classes)))
    feature.fit(rest, params, Context(sample.schema, targets.classes)).add_scores(batch, scores)
    return scores.to_real()


def centred(scores):
    return scores - scores.mean(axis=-1, keepdims=True)


@pytest.mark.parametrize("words", [1, 20], ids=["short", "long"])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_texts_leave_one_out_evidence(customers, words, classes):
    notes = [customers(1500, seed)["note"] for seed in range(words)]
    labels = [
        label if row % 3 or classes == 2 else "moved" for row, label in enumerate(customers(1500)["label"])
    ]
    plan, sample = sample_of({"note": list(map(" ".join, zip(*notes, strict=True))), "label": labels})
    [feature], task = plan.features, HeldOutTask(sample, np.zeros(classes), None)
    counts = feature.count(sample.batch, sample.targets)
    features, to_params = feature.held_out(task, 12, FullCounts(counts, np.ones(len(sample))))
    weights = np.random.default_rng(0).random(len(features.ridge))
    params = to_params(tuple(weights))
    held_out = np.tensordot(weights, features.log_likelihood_ratios, 1)
    unlearned = centred(
        np.vstack([scores_after_unlearning(feature, params, sample, np.array([row])) for row in range(12)])
    )
    learned = LogScores(np.zeros((12, classes)))
    feature.fit(counts, params, Context(plan, sample.targets.classes)).add_scores(
        sample.batch.take(np.arange(12)), learned
    )
    # The other classes' shares of the text are not renormalised, which is one part in the number of rows.
    assert held_out == pytest.approx(unlearned, abs=0.02)
    assert np.abs(centred(learned.to_real()) - unlearned).mean() > 0.3


def test_every_candidate_tables_leave_one_out_evidence(customers):
    table = {name: cells for name, cells in customers(1200).items() if name != "note"}
    _, sample = sample_of(table, columns={"age": "binned"})
    candidates, rows = Candidates(sample, ["age", "plan", "paid"], 0.7), np.arange(8)
    alone = [binned for binnings in candidates.main_effects.values() for binned in binnings]
    assert any(binned.bandwidth for binned in alone)
    for candidate in alone:
        if candidate.binning is None:
            feature = CategoricalFeature((candidate.column,), count_missing=True)
        else:
            feature = BinnedFeature.of([(candidate.binning,)], count_missing=True)
        params = LogRatioParams(0.7, (1.0,), 1.0, {})
        unlearned = np.vstack([scores_after_unlearning(feature, params, sample, rows[[row]]) for row in rows])
        held_out = np.zeros((2, len(rows), sample.n_classes), np.float32)
        candidates.add_held_out([alone[:2], [candidate]], sample.targets.weights, rows, held_out)
        assert held_out[1] == pytest.approx(unlearned, abs=1e-5)


@pytest.mark.parametrize("kind", ["trees", "covariance"])
def test_joint_evidence_is_held_out_as_if_unlearned(entangled, kind):
    table = entangled(600)
    table = {name: cells + cells[:40] for name, cells in table.items()} | {"w": [1.0, 0.3, 2.5, 1.0] * 160}
    plan = pusu.train(table, "label", weight="w").plan
    [feature] = [own for own in plan.features if own.joint_name == kind]
    weighted = dataclasses.replace(raw_rows(table), weights=np.array(table["w"]))
    sample = deduplicate(plan, *labelled_rows_of(plan, weighted)[:2])
    features, to_params = feature.held_out(HeldOutTask(sample, np.zeros(3), None), len(sample), None)
    weights = np.linspace(0.5, 1, len(features.ridge))
    held_out, params = np.tensordot(weights, features.log_likelihood_ratios, 1), to_params(tuple(weights))
    # A tree keeps the prior of all rows.
    parts, tolerance = (sample.groups, 0.02) if kind == "trees" else (sample.folds, 1e-4)
    for part in np.unique(parts)[:3]:
        rows = np.flatnonzero(parts == part)
        unlearned = scores_after_unlearning(feature, params, sample, rows)
        assert centred(held_out[rows]) == pytest.approx(centred(unlearned), abs=tolerance)


@pytest.mark.parametrize("smoothing", [0.0, 0.5])
@pytest.mark.parametrize(
    "kinds",
    [
        {},
        {"visits": "poisson"},
        {"age": "binned", "note": "bernoulli", "visits": "bernoulli"},
        {"note": "complement", "visits": "multinomial", "age": "multinomial"},
    ],
    ids=str,
)
def test_every_textbook_features_out_of_fold_evidence(customers, kinds, smoothing):
    table = customers(300) | {"visits": [row % 4 for row in range(300)]}
    plan, sample = sample_of(table, plain=True, columns=kinds)
    for feature in plan.features:
        [scores] = feature.out_of_fold_scores(sample, len(sample), [smoothing])
        for fold in range(FOLDS):
            rows = np.flatnonzero(sample.folds == fold)
            unlearned = scores_after_unlearning(feature, TextbookParams(smoothing), sample, rows)
            assert scores[rows].to_real() == pytest.approx(unlearned, abs=1e-9)


def test_one_column_may_yield_several_features(customers, tmp_path):
    table = {name: customers(300)[name] for name in ("age", "label")}
    normal, binned = (pusu.train(table, "label", plain=True, columns=kind) for kind in ("gaussian", "binned"))
    plan = replace(normal.plan, features=normal.plan.features + binned.plan.features)
    pusu.train(table, like=pusu.Model(plan, normal.counts, normal.params)).save(tmp_path / "both")
    both, row = pusu.load(tmp_path / "both"), {"age": 55.5}
    apart = [model.explain(row).terms[1].margin for model in (normal, binned)]
    assert sorted(term.margin for term in both.explain(row).terms[1:]) == pytest.approx(sorted(apart))


def sample_of_noise(count):
    table = {"x": np.random.default_rng(0).random(count), "label": ["a", "b"] * (count // 2)}
    plan = pusu.train(table, "label", plain=True).plan
    return deduplicate(plan, *labelled_rows_of(plan, raw_rows(table))[:2])


def test_p_values_of_noise_are_uniform():
    random, rows = np.random.default_rng(0), np.arange(2000)
    levels, alone = random.integers(0, 6, len(rows)), np.array([[0, 0]])
    ungrouped, p_values = sample_of_noise(len(rows)), []
    for labels in random.integers(0, 2, (2000, len(rows))):
        errors = gradients_and_hessians(np.full((len(rows), 2), 0.5), labels, *np.ones((2, len(rows))))
        statistics = score_tables(ungrouped, [levels], [6], alone, rows, errors)
        p_values.extend(screening.score_test(statistics).p_values)
    # Only the tail is tested, since a table that promises no gain gets a p-value of 1.
    for level in (0.01, 0.05, 0.1):
        assert stats.binomtest(int((np.array(p_values) <= level).sum()), len(p_values), level).pvalue > 0.01


def test_benjamini_hochberg_agrees_with_scipy():
    p_values = np.random.default_rng(0).beta(0.3, 1, 200)
    passed = screening.benjamini_hochberg(p_values, 0.2)
    assert passed.tolist() == (stats.false_discovery_control(p_values) <= 0.2).tolist()
    assert 0 < passed.sum() < len(passed)


@pytest.mark.parametrize("trim_eagerly", [False, True])
@pytest.mark.parametrize("step", [97, 1000, 4999])
def test_the_sample_is_the_same_for_any_batching_and_keeps_rare_classes(step, trim_eagerly):
    labels = ["rare" if row % 1000 == 999 else "ab"[row % 2] for row in range(10_000)]
    rows = raw_rows({"row": np.arange(10_000), "label": labels})
    whole, sample = (BottomKSample.of(part, 200, trim_eagerly) for part in (rows, rows.part(0, step)))
    for low in range(step, rows.size, step):
        sample += BottomKSample.of(rows.part(low, low + step), 200, trim_eagerly)
    drawn = located(sample.trim(), str)
    assert drawn.table["row"].to_list() == located(whole.trim(), str).table["row"].to_list()
    assert 200 <= drawn.size <= 208 and drawn.labels.to_list().count("rare") == 200 // (8 * 3)


def test_a_texts_evidence_leaves_out_its_whole_group(customers):
    rows = customers(1500)
    table = {"note": rows["note"], "author": np.arange(1500) % 300, "label": rows["label"]}
    plan = pusu.train(table, "label", group="author").plan
    sample = deduplicate(plan, *labelled_rows_of(plan, raw_rows(table))[:2], group="author")
    [feature], task = plan.features, HeldOutTask(sample, np.zeros(2), None)
    full = FullCounts(feature.count(sample.batch, sample.targets), sample.targets.weights)
    features, to_params = feature.held_out(task, 12, full)
    weights = np.random.default_rng(0).random(len(features.ridge))
    for row, held_out in enumerate(np.tensordot(weights, features.log_likelihood_ratios, 1)):
        group = np.flatnonzero(sample.groups == sample.groups[row])
        unlearned = scores_after_unlearning(feature, to_params(tuple(weights)), sample, group)[group == row]
        assert len(group) > 1 and held_out == pytest.approx(centred(unlearned)[0], abs=0.05)

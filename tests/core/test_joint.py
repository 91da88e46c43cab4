"""Trees and covariance, against slow oracles and odd input."""

import base64
import json
import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from scipy import stats

import pusu
from pusu.distributions.log_scores import LogScores
from pusu.evidence.description import Intervals, Joint, Scope
from pusu.kernels.trees import MOST_DEPTH
from pusu.model import format as file
from pusu.schema.match import unlabelled_rows


@pytest.fixture(scope="module")
def frame(entangled):
    return pd.DataFrame(entangled(900))


@pytest.fixture(scope="module")
def trained(frame):
    return pusu.train(frame, "label")


@pytest.fixture
def model(trained):
    return pickle.loads(pickle.dumps(trained))


def evidence_of(model, kind, rows):
    """The description of one kind, and what it adds to the rows' scores."""
    [batch], scores = unlabelled_rows(model.plan, rows), LogScores(np.zeros((len(rows), len(model.classes))))
    [fitted] = [own for own in model.scorer.features if own.feature.joint_name == kind]
    fitted.add_scores(model.scorer.read(batch), scores)
    [term] = fitted.describe(Scope.FULL)
    assert isinstance(term, Joint)
    return term, scores.finite


def test_they_are_added_where_they_help_and_train_says_so(command, frame, entangled, tmp_path):
    frame.to_csv(tmp_path / "rows.csv", index=False)
    said, simple = (
        " ".join(command("train", "rows.csv", "--target", "label", "-o", *options).stdout.split())
        for options in (["joint"], ["simple", "--simple"])
    )
    assert "Added covariance over 2 columns, and trees over 5 columns" in said and re.search(
        "length × width|width × length", said
    )
    assert "in trees" in said and "unused" not in said
    assert "Added" not in simple and "unused" in simple
    joint, alone = (pusu.load(tmp_path / name).evaluate(entangled(500, 1)) for name in ("joint", "simple"))
    assert joint.accuracy > alone.accuracy + 0.2


def test_training_and_saving_raise_no_warning(frame, tmp_path):
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        pusu.train(frame, "label").save(tmp_path / "model")
    assert list(pusu.load(tmp_path / "model").inspect()["joint"]) == ["covariance", "trees"]


def test_shuffled_labels_admit_neither(frame):
    for seed in range(3):
        shuffled = frame.assign(label=np.random.default_rng(seed).permutation(frame["label"]))
        assert not pusu.train(shuffled, "label").inspect()["joint"]


@pytest.mark.large
def test_a_row_that_reaches_no_leaf_gets_no_bias_from_the_trees(entangled):
    table = pd.DataFrame(entangled(3000)).drop(columns=["length", "width"])
    table = table[(table["label"] == "c0") | (table.index % 5 == 0)]
    model = pusu.train(table, "label")
    assert "trees" in model.inspect()["joint"]
    shares = table["label"].value_counts(normalize=True).to_dict()
    assert model.classify({}).probabilities == pytest.approx(shares, abs=0.02)
    more = pd.DataFrame(entangled(6000, 1))[table.columns]
    more = more[(more["label"] == "c0") | (more.index % 5 == 0)]
    tuned_on = model.params.rows
    model.learn(more, "label")
    assert model.params.rows > tuned_on
    assert model.classify({}).probabilities == pytest.approx(shares, abs=0.03)


def test_a_row_with_no_numbers_gets_no_bias_from_their_covariance(examples):
    joint, simple = (pusu.train(examples / "penguins.csv", "species", simple=own) for own in (False, True))
    assert list(joint.inspect()["joint"]) == ["covariance"]
    assert joint.classify({}).probabilities == pytest.approx(simple.classify({}).probabilities, abs=0.03)


def test_rows_that_are_repeated_unevenly_are_not_memorised(customers):
    train, test = (pd.DataFrame(customers(3000, seed)).drop(columns="note") for seed in (1, 2))
    model = pusu.train(train.loc[train.index.repeat(np.random.default_rng(0).integers(1, 20, 3000))], "label")
    result = model.evaluate(test)
    assert result.log_loss < pusu.train(train, "label").evaluate(test).log_loss + 0.02
    assert model.estimate.accuracy == pytest.approx(result.accuracy, abs=0.04)


def test_coarse_rows_that_coincide_still_get_trees(entangled):
    coarse = pd.DataFrame(entangled(3000)).drop(columns=["length", "width"])
    assert pusu.train(coarse, "label").estimate.accuracy > 0.85


def test_simple_is_not_silently_dropped_for_another_models_plan(frame, model):
    with pytest.raises(pusu.PusuError, match="Leave those options out"):
        pusu.train(frame, like=model, simple=True)


def test_densities_are_scipys(model, frame):
    rows = frame.dropna()[:50]
    term, scores = evidence_of(model, "covariance", rows)
    formula, expected = term.formula, 0
    places = ((rows[list(term.columns)].to_numpy() - formula.lows) / (formula.highs - formula.lows)).clip(
        0, 1
    )
    for weight, centres, whitening, _, freedom in formula.densities:
        shapes = np.linalg.inv(whitening.swapaxes(1, 2) @ whitening)
        by_class = [
            stats.multivariate_t(*own, df=freedom or np.inf) for own in zip(centres, shapes, strict=True)
        ]
        expected += weight * np.column_stack([own.logpdf(places) for own in by_class])
    assert scores == pytest.approx(expected - expected.mean(axis=1, keepdims=True), abs=1e-9)
    means = frame.groupby("label")["width"].mean()
    at = term.columns.index("width")
    assert formula.lows[at] + centres[:, at] * (formula.highs - formula.lows)[at] == pytest.approx(
        means, abs=0.02
    )


def test_trees_are_walked_as_described(model, frame):
    rows = frame[:30].copy()
    rows.loc[:4, "length"], rows.loc[3:8, "first"] = None, "unheard of"
    term, scores = evidence_of(model, "trees", rows)
    trees = term.formula

    def level(axis, cell):
        if isinstance(axis, Intervals):
            return (
                np.searchsorted(axis.edges, cell)
                if cell == cell
                else len(axis) - 1
                if axis.has_missing
                else None
            )
        key = cell if isinstance(cell, str) else ""
        return axis.keys.index(key) if key in axis.keys else None

    def end(node, levels):
        own = levels[trees.column[node]]
        if trees.children[node] == node or own is None:
            return node
        return end(trees.children[node] + (not trees.low[node] <= own <= trees.high[node]), levels)

    for row, own in zip(rows.to_dict("records"), scores, strict=True):
        levels = [level(axis, row[axis.column]) for axis in trees.axes]
        assert own == pytest.approx(trees.evidence[[end(root, levels) for root in trees.roots]].sum(axis=0))


def test_classes_come_and_go(model, frame):
    new = frame[:30].assign(label="new", width=frame["length"][:30] - 3)
    assert (model.learn(new).predict(new) == "new").mean() > 0.9
    model.unlearn(new).unlearn(frame[frame["label"] == "c0"])
    rest = frame[frame["label"] != "c0"]
    assert model.predict_proba(frame) == pytest.approx(pusu.train(rest, like=model).predict_proba(frame))
    assert (model.unlearn(rest[rest["label"] == "c1"]).predict_proba(frame) == 1).all()


@pytest.mark.large
def test_a_large_lesson_weights_them_again(model, entangled):
    before, test = model.inspect()["with_joint"], entangled(500, 1, classes=4)
    model.learn(entangled(2500, 2, classes=4))
    assert "Tuned again" in model.notes[0] and model.inspect()["with_joint"] != before
    assert model.estimate.accuracy == pytest.approx(model.evaluate(test).accuracy, abs=0.05)


def tree(*splits):
    """From (node, column, low, high), as the file has it."""
    return base64.b64encode(np.array(list(splits), "<u2,u1,u1,u1").tobytes()).decode()


def rewritten(model, path, spoil):
    """Saves the model under a right checksum, after `spoil` has had its features by type, and its tensors."""
    model.save(path)
    tensors = safetensors.numpy.load_file(path)
    header = json.loads(tensors["header"].tobytes())
    features = {own["type"]: own for own in header["plan"]["features"]}
    spoil(
        features,
        {
            kind: {name.partition("/")[2]: own for name, own in tensors.items() if name.startswith(f"{at}/")}
            for at, kind in enumerate(features)
        },
    )
    tensors["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    path.write_bytes(safetensors.numpy.save(tensors, {"pusu": f"2 {file.checksum(tensors)}"}))
    return path


@pytest.mark.parametrize(
    "spoil",
    [
        lambda splits: [(60_000, 0, 0, 0), *splits[1:]],
        lambda splits: [(1, 0, 0, 0), *splits[1:]],
        lambda splits: [*splits[:-1], (0, 0, 0, 0)],
        lambda splits: [(0, 5, 0, 0), *splits[1:]],
        lambda splits: [(0, 0, 2, 1), *splits[1:]],
        lambda splits: splits[:-1],
        lambda splits: [(2 * at, 0, 0, 0) for at in range(len(splits))],
    ],
    ids=["no such node", "a cycle", "split twice", "no such column", "empty range", "too few", "too deep"],
)
def test_damaged_trees_are_refused(model, tmp_path, spoil):
    def damage(features, _):
        trees = features["forest"]["trees"]
        splits = np.frombuffer(base64.b64decode(trees[0]), "<u2,u1,u1,u1").tolist()
        assert len(splits) > MOST_DEPTH
        trees[0] = tree(*spoil(splits))

    with pytest.raises(pusu.PusuError, match="is damaged"):
        pusu.load(rewritten(model, tmp_path / "model", damage))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda features, _: features["forest"]["axes"].pop(),
        lambda features, _: features["forest"]["trees"].append("AAAA"),
        lambda features, _: features["covariance"]["ranges"].pop(),
        lambda features, _: features["covariance"]["ranges"][0].update(partner=2),
        lambda features, _: features["covariance"]["ranges"][0].update(low=1e9),
        lambda features, _: features["covariance"]["ranges"][0].update(low=-1e308, high=1e308),
        lambda features, _: features["covariance"]["columns"].__setitem__(0, "first"),
    ],
)
def test_other_damage_is_refused(model, tmp_path, spoil):
    with pytest.raises(pusu.PusuError, match="is damaged"):
        pusu.load(rewritten(model, tmp_path / "model", spoil))


def test_sums_that_no_rows_could_give_still_predict(model, frame, tmp_path):
    path = rewritten(
        model, tmp_path / "model", lambda _, tensors: tensors["covariance"]["counts"][-3:].fill(1)
    )
    assert pusu.load(path).predict_proba(frame).sum(axis=1) == pytest.approx(1)

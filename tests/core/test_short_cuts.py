"""The quick ways to one row's probabilities, and to many rows' reasons, agree with the general ones."""

import os
import subprocess
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cache

import numpy as np
import pytest

import pusu
from pusu.analysis.verdicts import Verdicts, weigh_lines
from pusu.errors import PusuError
from pusu.evidence.contributions import Contributions
from pusu.model.scorer import Scorer
from pusu.runtime.jit import COMPILED, Kernel
from pusu.schema.match import unlabelled_rows

ODD_CELLS = [
    *(None, float("nan"), float("inf"), -1e200, 10**400, 2**70, -0.0, 0, 1, 1.0, True, False, 1e9, -3),
    *("", " ", "NA", "?", "-", "1", "1.0", "1,5", "$3", "true", " RED ", "new", "é\u200b", "x" * 300),
    *(
        np.float32(0.1),
        np.float64("nan"),
        np.int64(2),
        np.bool_(True),
        np.str_("red"),
        Decimal("0.5"),
        b"red",
    ),
    *("2024-02-29", "03/04/2024", 20240229, date(1969, 5, 1), datetime(2024, 1, 1, 23, 59)),
    *(np.datetime64("2024-03-01T10:00"), ["red"]),
]
# Each has its number of classes, the columns that it goes without, and its options.
KINDS = {
    "two classes": (2, ["note"], {}),
    "four classes": (4, ["note"], {}),
    "with text": (3, [], {"columns": {"note": "text"}}),
    "simple": (3, ["note"], {"simple": True}),
    "threshold": (2, ["note"], {"positive": 1, "max_false_positive_rate": 0.05}),
    "plain": (3, ["note", "booked", "due"], {"plain": True, "columns": {"a": "binned"}}),
    "unsmoothed": (3, ["booked", "due"], {"plain": True, "smoothing": 0, "columns": {"note": "text"}}),
}


@cache
def trained(kind):
    """A model, and its rows. Their class depends on correlations, interactions, dates and words."""
    n_classes, without, options = KINDS[kind]
    random, rows, labels = np.random.default_rng(0), [], []
    for _ in range(3000):
        a, noise, c, d = random.normal(size=4).tolist()
        colour, shape, wait, flag = random.integers([4, 4, 30, 2]).tolist()
        booked = datetime(2023, 1, 1) + timedelta(hours=int(random.integers(9000)))
        score = noise + 1.5 * (colour == shape) + (c > 0) * (d > 0) * (2 * flag - 1) + wait / 15 + colour / 3
        labels.append(
            int(np.clip((score + 1.5 * (booked.weekday() > 4)) * n_classes / 4.5, 0, n_classes - 1))
        )
        row = {
            "a": a,
            "b": a + noise / 5,
            "c": c if random.random() > 0.1 else None,
            "d": d,
            "flag": bool(flag),
        }
        row |= {"colour": ["red", "green", "blue", None][colour], "shape": "wxyz"[shape]}
        row |= {"booked": str(booked), "due": str(booked + timedelta(wait))}
        row["note"] = " ".join(f"word{word}" for word in random.integers(0, 20 + 5 * labels[-1], 6))
        rows.append({name: cell for name, cell in row.items() if name not in without})
    return pusu.train(rows, labels, **options), rows


def outcome(work, row):
    try:
        return work(row)
    except PusuError:
        return None


def test_the_models_have_every_kind_of_evidence():
    scorers = [trained(kind)[0].scorer for kind in KINDS]
    names = {type(own).__name__ for scorer in scorers for own in scorer.plan.features}
    assert {f"{name}Feature" for name in ("Categorical", "Binned", "Pair", "Covariance", "Forest")} <= names
    assert scorers[0].plan.derived


@pytest.mark.parametrize("kind", KINDS)
def test_one_row_gets_what_a_batch_gives(kind, monkeypatch):
    (model, rows), random = trained(kind), np.random.default_rng(1)
    monkeypatch.setattr(Kernel, "mode", COMPILED)
    for row in rows[:200]:
        model.classify(row)
    odd = [rows[at] | {name: cell} for at, cell in enumerate(ODD_CELLS) for name in rows[0]]
    blank = [
        {name: None if random.random() < 0.4 else cell for name, cell in row.items()} for row in rows[:100]
    ]
    for row in rows[:100] + odd + blank:
        got, expected = outcome(model.classify, row), outcome(model.predict_proba, [row])
        assert (got is None) == (expected is None), row
        if got:
            assert list(got.probabilities.values()) == pytest.approx(expected[0], rel=0, abs=1e-12), row
            assert got.label == model.classes[model.scorer.decide(expected)[0]]


def test_ordinary_rows_skip_the_batch_and_learning_is_seen(monkeypatch):
    rows = trained("two classes")[1]
    model = pusu.train(rows[:500], [row["d"] > 0 for row in rows[:500]])
    monkeypatch.setattr(Kernel, "mode", COMPILED)
    for _ in range(2):
        expected = model.predict_proba(rows[:200])
        for row in rows[:200]:
            model.classify(row)
        with monkeypatch.context() as patch:
            patch.delattr(Scorer, "predict")
            got = [list(model.classify(row).probabilities.values()) for row in rows[:200]]
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-12)
        model.learn(rows[500:520], [True] * 20)


def test_a_column_that_is_left_out_is_still_skipped(monkeypatch):
    model, rows = trained("two classes")
    monkeypatch.setattr(Kernel, "mode", COMPILED)
    lacking = [{name: cell for name, cell in rows[0].items() if name != gone} for gone in rows[0]]
    expected = [pusu.Model(model.plan, model.counts, model.params).classify(row) for row in lacking]
    for row in rows[:200]:
        model.classify(row)
    assert [model.classify(row) for row in lacking] == expected


def test_one_row_does_not_load_numba(tmp_path):
    model, rows = trained("two classes")
    model.save(path := tmp_path / "model.pusu")
    script = (
        f"import sys, pusu; pusu.load({str(path)!r}).classify({rows[0]!r}); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"PUSU_KERNELS": "automatic"})


@pytest.mark.parametrize("kind", KINDS)
def test_margins_are_those_of_every_class_evidence(kind):
    model, rows = trained(kind)
    [raw] = unlabelled_rows(model.plan, rows[:701])
    verdicts = Verdicts.of(model.scorer, batch := model.scorer.read(raw))
    classes = verdicts.classes, verdicts.runners_up()
    for lines, margins in weigh_lines(model.scorer, batch, *classes):
        np.testing.assert_allclose(margins, Contributions.margins(lines, *classes), rtol=0, atol=1e-12)

import dataclasses
import json
import math
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array

import pusu
from pusu.analysis.decision import Decision
from pusu.analysis.predictions import predicted
from pusu.schema.match import unlabelled_rows

CASES = {
    "tuned": {},
    "simple": {"simple": True},
    "threshold": {"positive": "left", "max_false_positive_rate": 0.02},
    "plain": {"plain": True},
    "unsmoothed": {"plain": True, "smoothing": 0},
    "binned": {"plain": True, "columns": {"age": "binned"}},
    "bernoulli": {"plain": True, "columns": {"note": "bernoulli", "age": "bernoulli"}},
    "bernoulli unsmoothed": {"plain": True, "smoothing": 0, "columns": {"note": "bernoulli"}},
    "complement": {"plain": True, "columns": {"note": "complement"}},
    "poisson": {"plain": True, "columns": {"age": "poisson"}},
    "tuned bernoulli": {"columns": {"note": "bernoulli", "age": "gaussian"}},
}


@pytest.fixture(scope="module", params=CASES)
def model(request, customers):
    table = customers(800)
    ages = [age and abs(age) for age in table["age"]]  # a count is not negative
    return pusu.train(table | {"age": ages}, "label", **CASES[request.param])


@pytest.fixture(scope="module")
def rows(customers):
    table = customers(25, seed=1)
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    odd = [
        {"note": "w300 w300 W1 w300 w1 w3001 never"},
        {"note": "?"},
        {"note": None, "plan": "unheard of"},
        dict.fromkeys(table),
    ]
    return rows + [rows[0] | cells for cells in odd]


def check(model, row):
    why, answer = model.explain(row), model.classify(row)
    assert why.label == answer.label
    assert why.probabilities == pytest.approx(answer.probabilities, abs=1e-12)
    for label, score in why.scores.items():
        assert sum(term.evidence[label] for term in why.terms) == pytest.approx(score, rel=1e-12, abs=1e-11)
    json.dumps(why.as_dict(), allow_nan=False)
    return why


def reasons(model, rows, count):
    for_verdict = dataclasses.replace(Decision.of(model.scorer), named=False)  # as explanations are
    tables = [
        predicted(model.scorer, batch, for_verdict, count)[0] for batch in unlabelled_rows(model.plan, rows)
    ]
    names = [f"reason_{rank + 1}" for rank in range(count)]
    return [
        [cell for cell in row.values() if cell] for table in tables for row in table.select(names).to_pylist()
    ]


def test_terms_add_up_to_the_scores_that_give_the_probabilities(model, rows):
    for row in rows:
        why = check(model, row)
        scores = np.array(list(why.scores.values()))
        if np.isfinite(scores.max()):
            shares = np.exp(scores - scores.max())
            assert list(why.probabilities.values()) == pytest.approx(shares / shares.sum())
        assert len({term.name for term in why.terms}) == len(why.terms)


def test_reasons_are_the_strongest_terms_of_the_explanation(model, rows):
    for row, listed in zip(rows, reasons(model, rows, 3), strict=True):
        margins = {term.name: term.margin for term in model.explain(row).terms[1:] if term.margin > 1e-12}
        assert [margins[name] for name in listed] == pytest.approx(sorted(margins.values())[::-1][:3])


def test_a_tuned_column_has_one_line_and_so_has_a_pair(customers, rows):
    why = pusu.train(customers(800), "label").explain(rows[0] | {"age": 61.5})
    assert [term.name for term in why.terms if term.columns == ("age",)] == ["age = 61.5"]
    assert [term.kind for term in why.terms if term.columns == ("region", "paid")] == ["pair"]


def test_trees_and_covariance_are_shared_among_the_columns_lines(entangled):
    model, table = pusu.train(entangled(900), "label"), entangled(12, seed=1)
    assert list(model.inspect()["joint"]) == ["covariance", "trees"]
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    odd = [{"length": None}, {"first": "unheard of"}, {"width": 1e9}, dict.fromkeys(table)]
    rows += [rows[0] | cells for cells in odd]
    for row, listed in zip(rows, reasons(model, rows, 2), strict=True):
        terms = check(model, row).terms[1:]
        assert len({term.columns for term in terms}) == len(terms) == sum(len(term.columns) for term in terms)
        assert listed == [term.name for term in terms if term.margin > 1e-12][:2]
    assert "with other columns" in str(model.explain(rows[0]))
    assert ("length", "", "missing") in model.explain(rows[-4]).skipped


def test_a_released_models_pair_has_its_own_line():
    path = Path(__file__).parents[1] / "core" / "released" / "format-1-tuned-pairs.pusu"
    row = json.loads(path.with_suffix(".json").read_text("utf-8"))["rows"][0]
    assert "pair" in {term.kind for term in check(pusu.load(path), row).terms}


def test_reasons_keep_to_their_rows_in_a_large_batch(customers):
    table = customers(800)
    model = pusu.train(table["note"], table["label"])
    assert reasons(model, table["note"] * 8, 2) == reasons(model, table["note"], 2) * 8


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli", "complement"])
def test_a_sparse_row_is_explained(kind):
    counts = csr_array(np.random.default_rng(0).poisson(0.7, (30, 8)))
    model = pusu.train(counts, np.arange(30) % 3, plain=True, columns=kind)
    why = check(model, [0, 2, 0, 0, 1, 0, 0, 0])
    assert {term.name for term in why.terms if term.kind == "word"} == {"2", "5"}


def test_counts_and_what_was_skipped(examples):
    model = pusu.train(examples / "penguins.csv", "species", plain=True)
    why = check(model, dict.fromkeys(model.columns) | {"island": "Torgersen", "sex": "robot"})
    assert [term.name for term in why.terms] == ["prior", "island = Torgersen"]
    assert why.terms[1].counts == {"Adelie": 52, "Chinstrap": 0, "Gentoo": 0}
    assert {("sex", "robot", "unknown"), ("body_mass_g", "", "missing")} <= set(why.skipped)
    assert "52 Adelie, 0 Gentoo" in str(why)
    assert pickle.loads(pickle.dumps(why)) == why
    assert "no known evidence" in model.explain(dict.fromkeys(model.columns)).notes[0]


def test_bernoulli_words_are_their_probabilities_and_absent_ones_have_a_line():
    model = pusu.train(["a b", "a", "c"], ["x", "x", "y"], plain=True, columns="bernoulli")
    terms = {term.name: math.exp(term.evidence["x"]) for term in check(model, "a").terms}
    assert terms == pytest.approx({"prior": 3 / 5, "a": 3 / 4, "absent words": 2 / 4 * 3 / 4})


def test_a_row_that_rules_out_every_class_says_so():
    why = check(pusu.train(["a a", "b b"], ["x", "y"], plain=True, smoothing=0), "a b")
    assert "rules out every class" in why.notes[0]
    assert why.as_dict()["scores"] == {"x": "-Infinity", "y": "-Infinity"}
    assert "∞" in str(why)


def test_infinite_evidence_on_both_sides_still_totals_to_the_odds():
    model = pusu.train(["a a", "b b", "c a"], list("xyz"), plain=True, smoothing=0, columns="complement")
    assert "odds of 2 to 1" in str(check(model, "b c"))


def test_a_model_of_one_class_has_no_runner_up():
    model = pusu.train(["a", "b"], ["x", "y"], plain=True).unlearn(["b"], ["y"])
    assert check(model, "a").runner_up is None
    assert "x 100.0%" in str(model.explain("a"))
    assert reasons(model, ["a"], 1) == [[]]


@pytest.mark.parametrize(
    ("text", "known", "unknown"),
    [
        ("  FREE, Straße; new\n", ["FREE", "Straße"], ["new"]),
        ("ｆｒｅｅ cafe\u0301 fr\u00adee", ["ｆｒｅｅ", "cafe\u0301", "fr\u00adee"], []),
        ("很好，看！ यह किताब", ["很", "好", "किताब"], ["看", "यह"]),
        ("\u1112\u1161\u11ab ½ free", ["\u1112\u1161\u11ab", "free"], ["½"]),
    ],
)
def test_a_text_is_coloured_as_it_was_written(text, known, unknown):
    model = pusu.train(["free strasse café", "很好 किताब 한"], ["x", "y"], plain=True)
    (pieces,) = check(model, text).texts.values()
    assert "".join(piece.text for piece in pieces) == text
    assert [piece.text for piece in pieces if piece.margin] == known
    assert [piece.text for piece in pieces if piece.unknown] == unknown


def test_tokens_are_explained_as_given():
    model = pusu.train([["New York", "a"], ["b"]], ["x", "y"], plain=True)
    why = check(model, ["New York", "", "c", "New York"])
    assert [(term.name, term.times) for term in why.terms[1:]] == [("New York", 2)]
    assert [own.value for own in why.skipped] == ["c"]


def test_chinese_characters_are_gathered_into_words():
    random = np.random.default_rng(0)
    neutral, telling = ["今天", "米饭", "师傅", "外卖", "晚上", "面条", "饺子", "配送"], ["难吃", "美味"]
    texts = [
        "".join(random.permutation([*random.choice(neutral, 4), telling[row % 2]])) for row in range(400)
    ]
    why = check(pusu.train(texts, np.arange(400) % 2), "今天饺子难吃")
    assert why.terms[1].name == "难吃"
    assert {term.name for term in why.terms[2:]} == {"今天", "饺子"}


def test_the_command_explains_a_row_counted_from_one(command, examples):
    data = examples / "penguins.csv"
    command("train", data, "--target", "species", "--plain", "-o", "m.pusu")
    assert "bill_length_mm = 39.1" in command("explain", "m.pusu", data, "--row", 1).stdout
    assert (
        json.loads(command("explain", "m.pusu", data, "--row", 344, "--json").stdout)["label"] == "Chinstrap"
    )
    for options, cause in [(("--row", 345), "has 344 rows"), (("--row", 0), "from 1"), ((), "--row N")]:
        assert cause in command("explain", "m.pusu", data, *options, status=2).stderr


def test_users_text_cannot_steer_the_terminal(hostile):
    table, model = hostile
    shown = [str(model.explain({name: cells[row] for name, cells in table.items()})) for row in (1, 3)]
    assert "\x1b" not in shown[0] and "北京\\u001b[31m" in shown[0]
    assert "[bold]" in shown[1]


def test_importing_loads_nothing_that_only_showing_needs():
    heavy = "{'jinja2', 'matplotlib', 'rich', 'pandas', 'fastapi'}"
    code = f"import sys, pusu.api, pusu.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

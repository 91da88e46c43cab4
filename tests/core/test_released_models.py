"""A model saved by a release behaves the same in every later one.

Each `released/NAME.pusu` was saved by the release that introduced its format, and `NAME.json` records what
that release answered. Never regenerate either: a new format gets new files. Between them, the models hold
every kind of feature and setting that their format can.

| key of the record | content |
|---|---|
| `classes`, `rows`, `predicted`, `probabilities` | the answers for some rows |
| `sparse` | if true, rows are passed as a sparse matrix |
| `inspect`, `explanations` | `inspect()`, and `explain(row).as_dict()` for the first rows |
| `learn`, `unlearn` | the `rows`, `labels` and `weights` given; then the `classes` and the `probabilities` |

Where the release would not learn or unlearn the rows, `refused` stands in place of the result.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse

import pusu
from pusu.features.catalog import FEATURE_CLASSES
from pusu.model.format import FORMAT

RELEASED = Path(__file__).parent / "released"
RECORDS = {path.stem: json.loads(path.read_text("utf-8")) for path in sorted(RELEASED.glob("*.json"))}
TOLERANCE = 1e-9


def recording(key):
    """Runs a test for each model whose record has this key."""
    return pytest.mark.parametrize("name", [name for name, record in RECORDS.items() if key in record])


@pytest.fixture
def record(name):
    return RECORDS[name]


@pytest.fixture(params=["as released", "saved again"])
def model(request, name, tmp_path):
    released = pusu.load(RELEASED / f"{name}.pusu")
    if request.param == "as released":
        return released
    released.save(tmp_path / "again.pusu")
    return pusu.load(tmp_path / "again.pusu")


def as_data(record, rows):
    return scipy.sparse.csr_matrix(rows) if record.get("sparse") else rows


def as_row(record, row):
    return scipy.sparse.csr_matrix([row]) if record.get("sparse") else row


def assert_holds(actual, recorded, where):
    """Compares JSON values: floats nearly, the rest exactly. A dict may have gained keys."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert key in actual, f"{where} lacks {key!r}"
            assert_holds(actual[key], value, f"{where}[{key!r}]")
    elif isinstance(recorded, list):
        assert len(actual) == len(recorded), where
        for index, value in enumerate(recorded):
            assert_holds(actual[index], value, f"{where}[{index}]")
    elif isinstance(recorded, float):
        assert actual == pytest.approx(recorded, rel=TOLERANCE, abs=TOLERANCE), where
    else:
        assert actual == recorded, where


def assert_answers(model, record, expected):
    """The model has the expected classes, of the same types, and probabilities for the record's rows."""
    assert model.classes == expected["classes"]
    assert list(map(type, model.classes)) == list(map(type, expected["classes"]))
    probabilities = model.predict_proba(as_data(record, record["rows"]))
    assert probabilities == pytest.approx(np.array(expected["probabilities"]), abs=TOLERANCE)


def test_every_model_has_a_record():
    assert RECORDS
    assert {path.stem for path in RELEASED.glob("*.pusu")} == set(RECORDS)


@recording("predicted")
def test_it_predicts_as_it_did(model, record):
    assert_answers(model, record, record)
    assert model.predict(as_data(record, record["rows"])).tolist() == record["predicted"]


@recording("predicted")
def test_it_classifies_single_rows_as_it_did(model, record):
    answers = [model.classify(as_row(record, row)) for row in record["rows"]]
    assert [answer.label for answer in answers] == record["predicted"]
    probabilities = [[answer.probabilities[label] for label in record["classes"]] for answer in answers]
    assert probabilities == pytest.approx(np.array(record["probabilities"]), abs=TOLERANCE)


@recording("inspect")
def test_it_inspects_as_it_did(model, record):
    assert_holds(model.inspect(), record["inspect"], "inspect()")


@recording("explanations")
def test_it_explains_as_it_did(model, record):
    for index, recorded in enumerate(record["explanations"]):
        explanation = model.explain(as_row(record, record["rows"][index]))
        # In JSON, labels that are keys become strings.
        assert_holds(json.loads(json.dumps(explanation.as_dict())), recorded, f"explain(row {index})")


@pytest.mark.parametrize("verb", ["learn", "unlearn"])
@recording("learn")
def test_it_learns_and_unlearns_as_it_did(model, record, verb):
    step = record[verb]

    def change():
        getattr(model, verb)(as_data(record, step["rows"]), step.get("labels"), weight=step.get("weights"))

    if step.get("refused"):
        with pytest.raises(pusu.PusuError, match="pruned"):
            change()
        assert_answers(model, record, record)
    else:
        change()
        assert_answers(model, record, step)


def test_an_empty_model_can_still_be_taught():
    model = pusu.load(RELEASED / "format-2-empty.pusu")
    assert model.classes == RECORDS["format-2-empty"]["classes"]
    assert model.learn(["win a prize", "see you"], ["spam", "ham"]).classify("prize").label == "spam"


def test_the_models_of_the_present_format_hold_every_kind_of_feature():
    models = map(pusu.load, RELEASED.glob(f"format-{FORMAT}-*.pusu"))
    assert {type(feature) for model in models for feature in model.plan.features} == set(FEATURE_CLASSES)

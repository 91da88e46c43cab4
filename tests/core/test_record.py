"""A model knows which rows it has learned, however they travel, and refuses to unlearn any other."""

import json
import pickle
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from scipy import sparse

import pusu
from pusu import limits
from pusu.io.memory import open_data
from pusu.model import format as file
from pusu.model import record
from pusu.render.report import report
from pusu.schema import stable_hashes
from pusu.schema.match import labelled_rows

TEXTS, LABELS = ["win cash", "prize draw", "see you", "see you"], ["spam", "spam", "ham", "ham"]
WORD = 2**64


def mix(number):
    number = (number + 0x9E3779B97F4A7C15) % WORD
    number = (number ^ number >> 30) * 0xBF58476D1CE4E5B9 % WORD
    number = (number ^ number >> 27) * 0x94D049BB133111EB % WORD
    return number ^ number >> 31


def of_cells(*cells):
    def code(cell):
        if isinstance(cell, str):
            return zlib.crc32(cell.encode())
        return 0x7FC00000 if cell is None else struct.unpack("<I", struct.pack("<f", cell))[0]

    return sum(code(cell) * (mix(place) | 1) for place, cell in enumerate(cells))


def of_tokens(*tokens):
    data, state = "".join(f"{token} " for token in ("\2", *tokens, "\3")).encode(), 0
    for at in range(0, len(data), 8):
        state = (state ^ int.from_bytes(data[at : at + 8], "little")) * 0x2545F4914F6CDD1D % WORD
        state ^= state >> 32
    return state


def fingerprint(label, *hashes):
    state = mix(zlib.crc32(label.encode()))
    for own in hashes:
        state = mix(state + own)
    return state >> 24


def test_fingerprints_are_as_the_format_specifies(tmp_path):
    """Saved models hold these numbers, so they can never change."""
    table = {
        "a": [0.1, None],
        "b": [-0.0, 7],
        "c": ["Red", ""],
        "t": ["Win, 大奖 cash!", ""],
        "y": ["Spam", "ham"],
    }
    kinds = {"a": "gaussian", "b": "gaussian", "c": "categorical", "t": "text"}
    model = pusu.train(table, "y", plain=True, columns=kinds)
    model.save(tmp_path / "model")
    rows = {
        "spam": {"a": of_cells(0.1, 0), "c": of_cells("red"), "t": of_tokens("win", "大", "奖", "cash")},
        "ham": {"a": of_cells(None, 7), "c": of_cells(""), "t": of_tokens()},
    }
    specified = [
        fingerprint(label, *(hashes[feature.columns[0]] for feature in model.plan.features))
        for label, hashes in rows.items()
    ]
    assert safetensors.numpy.load_file(tmp_path / "model")["record/gaps"].cumsum().tolist() == sorted(
        specified
    )
    assert fingerprint("spam", of_tokens("win", "cash")) == 804390786142


@pytest.mark.parametrize("fewest", [0, 10**9], ids=["kernels", "numpy"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_layout_of_numbers_has_the_specified_hash(monkeypatch, fewest, dtype):
    monkeypatch.setattr(stable_hashes, "_FEWEST_KERNEL_CELLS", fewest)
    rows = [[0.1, 0, 3], [0, 0, 0], [1e30, 2, 0]]
    table, expected = np.array(rows, dtype), [of_cells(*row) % WORD for row in rows]
    pieces = sparse.csr_array((np.array([1, 0.1, 2, -0.0, 2, 1e30], dtype), [2, 0, 2, 1, 1, 0], [0, 3, 4, 6]))
    for layout in (table, np.asfortranarray(table), sparse.csr_array(table), pieces):
        assert stable_hashes.hash_table(layout).tolist() == expected
    odd = np.array([[-np.nan, -0.0, -1e100]])
    assert stable_hashes.hash_table(odd).tolist() == [of_cells(None, 0, -np.inf) % WORD]


@pytest.mark.parametrize(
    ("texts", "labels", "weight", "message"),
    [
        (["win cash", "win prize"], ["spam"] * 2, None, "Row 2: the model has not learned this row"),
        (["see you"], ["spam"], None, "Row 1: .* another label"),
        (["see you"] * 3, ["ham"] * 3, None, "Row 3: .* only 2 times"),
        (["x", "win cash"], ["spam"] * 2, [0, 0.5], "Row 2: .* weight of 1 in all, .* take out 0.5"),
        (["see you"], ["ham"], [2], "Row 1: .* weight of 2 in all"),
    ],
)
def test_the_first_row_that_was_not_learned_is_named(texts, labels, weight, message):
    model = pusu.train(TEXTS, LABELS)
    before = pickle.dumps(model)
    with pytest.raises(pusu.PusuError, match=message):
        model.unlearn(texts, labels, weight=weight)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("text", ["WIN  Cash", "ｗｉｎ\u200b cash\r\n", ["win", "cash"]], ids=ascii)
def test_text_with_the_same_tokens_is_the_same_row(text):
    assert pusu.train(TEXTS, LABELS).unlearn([text], ["SPAM"]).rows == 3


def test_punctuation_tells_rows_apart_only_where_it_is_counted():
    assert pusu.train(TEXTS, LABELS, plain=True).unlearn(["WIN,  Cash."], ["spam"]).rows == 3
    with pytest.raises(pusu.PusuError, match="has not learned this row"):
        pusu.train(TEXTS, LABELS).unlearn(["WIN,  Cash."], ["spam"])


@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize("columns", [None, ["note"], ["age", "plan"]], ids=str)
def test_rows_are_known_however_they_travel(customers, tmp_path, plain, columns):
    frame = pd.DataFrame(customers(300))
    frame = frame[[*columns, "label"]] if columns else frame
    frame.to_csv(tmp_path / "rows.csv", index=False)
    frame.to_parquet(tmp_path / "rows.parquet")
    model = pusu.train(tmp_path / "rows.csv", "label", plain=plain)
    narrow = frame.astype(dict.fromkeys(frame.select_dtypes("number"), "float32"))
    shouted = frame.map(lambda cell: f"{cell.upper()} " if isinstance(cell, str) and cell else cell)
    for data in (
        frame.iloc[::-1, ::-1],
        tmp_path / "rows.parquet",
        narrow,
        shouted,
        frame.to_dict("records"),
    ):
        assert model.evaluate(data).learned == 300
    assert model.unlearn(shouted[:20]).rows == 280


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli"])
def test_a_matrix_is_known_in_any_type_and_order(kind):
    counts, labels = np.random.default_rng(0).poisson(0.5, (60, 30)), np.arange(60) % 2
    model = pusu.train(sparse.csr_array(counts), labels, plain=True, columns=kind)
    rows, places = np.repeat(np.nonzero(counts[:, ::-1]), counts[:, ::-1][counts[:, ::-1] > 0], axis=1)
    ones = sparse.csr_array((np.ones(len(rows)), 29 - places, np.searchsorted(rows, np.arange(61))), (60, 30))
    for matrix in (
        sparse.csc_matrix(counts, dtype=np.float32),
        sparse.coo_array(counts, dtype=np.uint8),
        ones,
    ):
        assert model.evaluate(matrix, labels).learned == 60
    assert model.unlearn(ones[:10], labels[:10]).rows == 50


def test_hashing_stops_past_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "RECORDED_ROWS", 100)
    recorder = record.Recorder(())
    batches = [(0, 60), (0, 60), (60, 40), (100, 1), (101, 1)]  # a cluster may measure one twice
    assert [recorder.admits(*batch) for batch in batches] == [True, True, True, False, False]


def test_many_single_rows_are_all_recorded(monkeypatch):
    monkeypatch.setattr(record, "_MOST_UNSORTED_PARTS", 3)
    model, texts = pusu.train(TEXTS, LABELS), [f"word{row % 7}" for row in range(10)]
    for text in texts:
        model.learn([text], ["ham"])
    assert model.unlearn(texts, ["ham"] * 10).evaluate(TEXTS + texts, LABELS + ["ham"] * 10).learned == 4


def test_a_model_with_no_record_never_gains_part_of_one():
    released = pusu.load(Path(__file__).parent / "released" / "format-1-plain.pusu")
    rows = json.loads((Path(__file__).parent / "released" / "format-1-plain.json").read_text("utf-8"))["rows"]
    labels = released.predict(rows).tolist()
    for model in (pusu.train(rows, labels, like=released) + released, released.learn(rows, labels)):
        result = pickle.loads(pickle.dumps(model)).evaluate(rows, labels)
        assert (result.learned, result.flattered) == (None, False)


@pytest.mark.parametrize(
    "spoilt",
    [
        {"gaps": np.array([5, 0, 5])},
        {"gaps": np.array([5, -1, 5])},
        {"gaps": np.array([5, 2**63, 2**63], np.uint64)},
        {"gaps": np.array([5.5, 1, 1])},
        {"gaps": np.array([5, 5])},
        {"copies": np.array([1, 1, 1])},
        {"copies": np.array([4, 0, 0])},
        {"weights": np.array([1.0, 0, 1])},
    ],
    ids=str,
)
def test_the_record_is_checked_even_under_a_right_checksum(tmp_path, spoilt):
    pusu.train(TEXTS, LABELS).save(saved := tmp_path / "model")
    tensors = safetensors.numpy.load_file(saved) | {f"record/{name}": own for name, own in spoilt.items()}
    saved.write_bytes(safetensors.numpy.save(tensors, {"pusu": f"2 {file.checksum(tensors)}"}))
    with pytest.raises(pusu.PusuError, match="is damaged"):
        pusu.load(saved)


def test_learned_rows_lead_with_the_estimate(customers):
    frame = pd.DataFrame(customers(600))
    model = pusu.train(frame[:300], "label")
    new, few, half = (model.evaluate(frame[low:high]) for low, high in ((300, 600), (295, 600), (150, 450)))
    assert [(own.learned, own.flattered) for own in (new, few, half)] == [(0, False), (5, False), (150, True)]
    assert json.loads(json.dumps(half.as_dict()))["estimate"]["accuracy"] == model.estimate.accuracy
    [rows] = labelled_rows(model.plan, open_data(frame[150:450], pusu.ReadOptions(), False), None, None)
    page = report(model.scorer, half, rows, "model", "data")
    assert page.index("Expected on new rows") < page.index("learned 150 of the 300") < page.index("Accuracy")
    assert "flatters columns of rare values" in page


@pytest.mark.parametrize("values", [2, 8, 20])
@pytest.mark.parametrize("tallied", [False, True])
def test_new_rows_that_coincide_do_not_flatter(values, tallied):
    cells = np.random.default_rng(0).integers(0, (values, values, 2), (2000, 3))
    frame = pd.DataFrame(cells, columns=["a", "b", "y"])
    learned = frame[:1000].value_counts().reset_index() if tallied else frame[:1000]
    model = pusu.train(learned, "y", plain=True, columns="categorical", weight="count" if tallied else None)
    result = model.evaluate(frame[1000:])
    assert not result.flattered and result.learned == pytest.approx(result.learned_by_chance, abs=60)
    assert "by chance alone" in result._repr_html_() and "flatter" not in result._repr_html_()
    assert model.evaluate(learned).flattered


@pytest.mark.parametrize("mode", [[], ["--plain"]])
def test_a_typed_row_is_the_row_in_the_file(command, tmp_path, mode):
    penguins = Path(__file__).parents[2] / "examples" / "penguins.csv"
    command("train", str(penguins), "--target", "species", "-o", "model", *mode)
    for _, row in pd.read_csv(penguins)[:4].iterrows():  # the fourth has missing cells, left out here
        cells = [f"--set={name}={str(cell).upper()}" for name, cell in row.drop("species").dropna().items()]
        command("unlearn", "model", *cells, "--label", row["species"])
    assert pusu.load(tmp_path / "model").evaluate(penguins).learned == 340


def test_new_rows_that_were_picked_for_a_common_pattern_flatter_nothing():
    amounts = [*[0.0] * 20, *np.linspace(1, 2, 980)]
    model = pusu.train({"amount": amounts}, ["yes"] * 500 + ["no"] * 500, plain=True)
    picked = model.evaluate({"amount": [*[0.0] * 15, *np.linspace(3, 4, 35)]}, ["yes"] * 50)
    assert (picked.learned, picked.flattered) == (15, False)
    assert model.evaluate({"amount": amounts[:50]}, ["yes"] * 50).flattered


def test_rows_that_were_learned_twice_are_flattered():
    amounts, labels = np.linspace(1, 2, 1000), ["yes", "no"] * 500
    model = pusu.train({"amount": amounts}, labels, plain=True).learn({"amount": amounts[:100]}, labels[:100])
    assert model.evaluate({"amount": amounts[:100]}, labels[:100]).flattered


def test_the_likeliest_new_rows_of_a_coarse_table_flatter_nothing():
    random = np.random.default_rng(0)
    cells = random.random((4000, 16)) < 0.2
    table = pd.DataFrame(cells).add_prefix("c").assign(y=cells.sum(axis=1) + random.normal(size=4000) < 2)
    model = pusu.train(table[:3000], "y", plain=True)
    listed = model.evaluate(model.predict(table[3000:], positive=True, top=100))
    assert listed.learned > listed.learned_by_chance + 30 and not listed.flattered
    assert model.evaluate(table[:1000]).flattered

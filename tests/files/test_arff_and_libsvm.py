import csv
import io

import numpy as np
import pyarrow as pa
import pytest
from scipy.sparse import random_array
from sklearn.datasets import dump_svmlight_file

import pusu
from pusu.io.files import open_files


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return write


def cells(*paths):
    source = open_files(paths, pusu.ReadOptions())
    return pa.concat_tables(chunk.cells for chunk in source.chunks()).to_pydict()


def kinds(model):
    return {column.name: column.kind for column in model.plan.columns}


HEADER = """% A comment, which isn't data
@RELATION 'the fruit'

@attribute 'size in cm'\tREAL % a remark
@ATTRIBUTE grade{1, 2,'3 or more'}
@attribute note string
@attribute picked date "yyyy-MM-dd HH:mm"
@attribute ripe { no, yes }
@Data
"""
ROWS = r"""1.500, '3 or more', "it's \"soft\",\n100\%", '2024-01-31 08:00', yes
% between rows
?,2,'?',?,no % after a row

2 1 don't ? no, {1}
{0 4, 2 'a b', 4 yes}
{}
"""


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_arff_cells(save, line_end):
    assert cells(save("fruit", (HEADER + ROWS).replace("\n", line_end))) == {
        "size in cm": ["1.500", None, "2", "4", "0"],
        "grade": ["3 or more", "2", "1", "1", "1"],
        "note": ['it\'s "soft",\n100%', "?", "don't", "a b", None],
        "picked": ["2024-01-31 08:00", None, None, None, None],
        "ripe": ["yes", "no", "no", "yes", "no"],
    }


def test_arff_declares_its_kinds_and_target(save):
    first, second = save("a.arff", HEADER + ROWS), save("b.arff", HEADER + "3,1,x,?,yes\n")
    model = pusu.train([first, second])
    assert (model.rows, model.plan.target) == (6, "ripe")
    assert list(kinds(model).values()) == ["gaussian", "categorical", "multinomial", "ignore"]


@pytest.mark.parametrize(
    ("attributes", "target"),
    [
        (["@@class@@ {a,b}", "class numeric"], "@@class@@"),
        (["class {1st,2nd}", "survived {yes,no}"], None),
        (["vendor {a,b}", "price real"], None),
    ],
)
def test_arff_target_is_not_guessed_where_it_is_unclear(save, attributes, target):
    path = save("a.arff", "\n@attribute ".join(["@relation r", *attributes]) + "\n@data\n")
    assert open_files([path], pusu.ReadOptions()).declared_target == target


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEADER + "1,2,x,?\n", "line 10 has 4 values, not 5"),
        (HEADER + "1,2,'x,?,no\n", "line 10 has a quote that does not close"),
        (
            HEADER + "\n1,2,x,?,yess\n",
            "line 11: 'ripe' does not declare the value 'yess'. Did you mean 'yes'",
        ),
        (HEADER + "1,2,x,?,no,{2.5}\n", r"line 10 ends in the weight \{2.5\}.* weight='weight'"),
        (HEADER + "{0 1}, {3}\n", "line 10 ends in the weight"),
        (HEADER + "{5 1}\n", "line 10 is no sparse row.* from 0 to 4"),
        (HEADER.replace("string", "relational"), "line 6 declares a table within each row"),
        (HEADER.replace("string", "words"), "line 6 declares no known type"),
        (HEADER.replace("@Data", ""), "has no @data line"),
    ],
)
def test_broken_arff(save, content, message):
    with pytest.raises(pusu.PusuError, match=message):
        cells(save("a.arff", content))


TINY = "# made by hand\n+1 qid:4 1:0.5 2:1 # a remark\n1 1:0.7 2:2\n\n-1 1:-0.5 3:1\n-1.0\n"


def test_libsvm_is_its_dense_twin(save):
    twin = {"f1": [0.5, 0.7, -0.5, 0], "f2": [1, 2, 0, 0], "f3": [0, 0, 1, 0], "label": [1, 1, -1, -1]}
    assert cells(save("tiny", TINY)) == twin
    model, reference = pusu.train(save("tiny", TINY)), pusu.train(twin, "label")
    assert model.predict(twin).tolist() == [1, 1, -1, -1]
    for line, row in [("0 1:0.1", [0.1, 0, 0]), ("0 2:1 9:5", [0, 1, 0]), ("0 1:0.1 70000:1", [0.1, 0, 0])]:
        assert model.predict_proba(save("new", line)) == pytest.approx(
            reference.predict_proba(np.array([row]))
        )


def test_libsvm_files_may_differ_in_width(save):
    assert cells(save("a", "1 1:2\n"), save("b", "2 0:1 2:3\n")) == {
        "f0": [0, 1],
        "f1": [2, 0],
        "f2": [0, 3],
        "label": [1, 2],
    }


@pytest.mark.parametrize("zero_based", [False, True])
def test_wide_libsvm_stays_sparse(command, tmp_path, zero_based):
    counts = random_array((60, 200_000), density=1e-4, rng=0, format="lil")
    counts[0, 0] = counts[1, -1] = 1
    counts, labels = (3 * counts.tocsr()).ceil(), np.arange(60) % 2
    dump_svmlight_file(counts, labels, str(tmp_path / "counts.svm"), zero_based=zero_based)
    command("train", "counts.svm", "--plain", "-o", "model")
    assert list(kinds(pusu.load(tmp_path / "model")).values()) == ["multinomial"]

    # These rows have neither the first index nor the last, and then each gets a new one.
    written = (tmp_path / "counts.svm").read_text().splitlines()[2:6]
    expected = pusu.train(counts, labels, plain=True).predict_proba(counts[2:6])[:, 1]
    for lines in (written, [f"{line} 900000:4" for line in written]):
        rows = list(csv.reader(io.StringIO(command("predict", "model", "-", input="\n".join(lines)).stdout)))
        assert [f"{label} {pairs}" for pairs, label, *_ in rows[1:]] == lines
        assert [float(row[-1]) for row in rows[1:]] == pytest.approx(expected)
    model = pusu.load(tmp_path / "model")
    assert model.predict_proba(counts[2:6])[:, 1] == pytest.approx(expected)
    assert model.classify(counts[[2]]).probabilities[1] == pytest.approx(expected[0])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 3:1 2:1", "line 3 is not in libsvm's format"),
        ("1 2:many", "line 3 is not in libsvm's format"),
        ("1,4 2:1", "line 3 has several labels"),
        ("1 2000000000:1", "line 3 has an index above"),
        ("1 99999999999:1", "line 3 has an index above"),
    ],
)
def test_broken_libsvm(save, line, message):
    with pytest.raises(pusu.PusuError, match=message):
        cells(save("a.svm", f"1 1:1\n\n{line}\n"))


def test_real_files(public_data):
    credit = pusu.train(public_data / "wild" / "credit.g.arff", plain=True)
    assert (credit.rows, credit.plan.target) == (1000, "class")
    assert sorted(kinds(credit).values()) == ["categorical"] * 13 + ["gaussian"] * 7
    heart = pusu.train(public_data / "wild" / "heart_scale", plain=True)
    assert (heart.rows, list(kinds(heart).values())) == (270, ["gaussian"] * 13)

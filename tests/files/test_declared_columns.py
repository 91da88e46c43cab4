"""What a source declares about its columns is followed, unless the user says otherwise."""

import pusu
from pusu.io.memory import open_data
from pusu.io.source import ReadOptions


def declaring_source():
    columns = {
        "grade": [1, 2, 3, 1],
        "zip": ["10", "20", "30", "45"],
        "note": ["a", "b", "a", "b"],
        "row": [5, 6, 7, 9],
        "same": [1, 1, 1, 1],
        "ripe": ["yes", "no", "yes", "no"],
    }
    source = open_data(columns, ReadOptions(), texts=False)
    source.declared_target = "ripe"
    source.declared_kinds = {
        "grade": "categorical",
        "zip": "number",
        "note": "text",
        "row": "ignore",
        "same": "number",
        "ripe": "categorical",
    }
    return source


def test_declared_kinds_and_target_are_used():
    plan = pusu.train(declaring_source()).plan
    assert plan.target == "ripe"
    assert [(column.kind, column.reason) for column in plan.columns] == [
        ("categorical", "3 values, as the file declares"),
        ("gaussian", "numbers from 10 to 45, as the file declares"),
        ("multinomial", "text, as the file declares"),
        ("ignore", "not evidence, as the file declares"),
        ("ignore", "constant"),
    ]


def test_the_user_overrides_the_file():
    plan = pusu.train(declaring_source(), "note", columns={"row": "number"}).plan
    assert plan.target == "note"
    assert (plan.by_name["row"].kind, plan.by_name["row"].reason) == ("gaussian", "as asked")

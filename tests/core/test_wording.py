"""A remedy is worded for the interface that shows it, and can be pasted there."""

import ast
import pickle
import re
import shlex
from pathlib import Path

import pytest

import pusu

NAMES = ["Duration (in seconds)", "it's $5", "价格"]


def write_table(path, name):
    path.write_text(
        "\n".join([f"{name},y", *(f"{row}.5,{'ab'[row % 2]}" for row in range(40)), "many,a"]), "utf-8"
    )
    return path


@pytest.mark.parametrize("name", NAMES)
def test_a_remedy_can_be_pasted_into_a_shell(command, tmp_path, name):
    write_table(tmp_path / "t.csv", name)
    error = command("train", "t.csv", "--target", "y", status=2).stderr
    command("train", "t.csv", "--target", "y", *shlex.split(re.search(r"(--column .*)\.\n", error)[1]))


@pytest.mark.parametrize("name", NAMES)
def test_a_remedy_can_be_pasted_into_python(tmp_path, name):
    with pytest.raises(pusu.PusuError) as refusal:
        pusu.train(path := write_table(tmp_path / "t.csv", name), "y")
    error = pickle.loads(pickle.dumps(refusal.value))  # as from a cluster's worker
    columns = ast.literal_eval(re.search(r"columns=(.*)\.$", str(error))[1])
    assert pusu.train(path, "y", columns=columns).columns == {name: "categorical"}


def test_notes_are_worded_too(command, tmp_path):
    (tmp_path / "t.csv").write_text("1,a\n2,a\n8,b\n9,b\n")
    assert (
        "(reading=pusu.ReadOptions(header=True) overrides)" in pusu.train(tmp_path / "t.csv", "last").notes[0]
    )
    assert "(--header overrides)" in command("train", "t.csv", "--target", "last").stderr


def test_only_the_command_line_spells_out_its_options():
    source = Path(pusu.__file__).parent
    # The server is started from the command line, and `--exact` exists nowhere else.
    own = ("cli", "render", "web", "wording.py", "exact.py")
    for path in (path for path in source.rglob("*.py") if not set(path.relative_to(source).parts) & set(own)):
        tree = ast.parse(path.read_text("utf-8"))
        exempt = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}  # docstrings
        calls = (
            node
            for node in ast.walk(tree)
            if getattr(getattr(node, "func", None), "id", "") == "by_interface"
        )
        exempt |= {id(part) for call in calls for part in ast.walk(call.args[0])}
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in exempt:
                assert not re.search(r"(?<!\w)--[a-z]", node.value), f"{path.name}: {node.value}"

"""Every `sh` and `python` block in the docs runs as written, page by page, beside a copy of the examples.

A `text` block straight after one of them shows its output, and must be the last thing that it prints.
"""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pusu
import pusu.sklearn

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"(?ms)^```(sh|python)\n(.*?)^```\n(?:\s*```text\n(.*?)^```)?")
END_OF_BLOCK = "-- end of block --"


def blocks_of(page):
    """Each runnable block's language and code, and the output shown for it or an empty string."""
    return BLOCK.findall(page.read_text("utf-8"))


def script_of(page):
    """One Python program, so that later blocks see the names and files of earlier ones."""
    steps = ["import subprocess"]
    for language, code, _ in blocks_of(page):
        # The tests are already running, and in the environment that `uv run` would make.
        commands = re.sub(r"(?m)^uv run (--no-dev )?(pytest.*)?", "", code)
        steps.append(
            code if language == "python" else f"subprocess.run(['bash', '-ec', {commands!r}], check=True)"
        )
        steps.append(f"print({END_OF_BLOCK!r}, flush=True)")
    return "\n".join(steps)


def lines_of(text):
    return [line.rstrip() for line in text.rstrip().splitlines()]


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_the_examples_run_and_print_what_is_shown(page, examples, tmp_path):
    shutil.copytree(examples, tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "-c", script_of(page)], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    outputs = done.stdout.split(f"{END_OF_BLOCK}\n")[:-1]
    for (_, code, shown), printed in zip(blocks_of(page), outputs, strict=True):
        if expected := lines_of(shown):
            assert lines_of(printed)[-len(expected) :] == expected, code


def test_some_example_shows_its_output():
    """Otherwise the pattern no longer finds them, and no output is compared."""
    assert any(shown for page in PAGES for _, _, shown in blocks_of(page))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def public_callables():
    methods = [own for name, own in vars(pusu.Model).items() if callable(own) and not name.startswith("_")]
    estimators = [getattr(pusu.sklearn, name) for name in pusu.sklearn.__all__]
    methods += [
        getattr(own, name)
        for own in estimators
        for name in dir(own)
        if re.match("(partial_)?fit|predict", name)
    ]
    return [pusu.train, pusu.load, pusu.ReadOptions, *estimators, *dict.fromkeys(methods)]


@pytest.mark.parametrize("function", public_callables(), ids=lambda function: function.__qualname__)
def test_help_describes_every_parameter(function):
    assert function.__doc__
    for name in inspect.signature(function).parameters.keys() - {"self"}:
        assert re.search(rf"(?m)^ +{name}: \S", function.__doc__), name

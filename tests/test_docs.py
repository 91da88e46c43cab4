"""Every `sh` and `python` block in the docs runs as written, page by page, beside a copy of the examples."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"(?ms)^```(sh|python)\n(.*?)^```")


def script_of(page):
    """One Python program, so that later blocks see the names and files of earlier ones."""
    steps = ["import subprocess"]
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        # The tests are already running, and in the environment that `uv run` would make.
        commands = re.sub(r"(?m)^uv run (pytest.*)?", "", code)
        steps.append(
            code if language == "python" else f"subprocess.run(['bash', '-ec', {commands!r}], check=True)"
        )
    return "\n".join(steps)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_the_examples_run(page, examples, tmp_path):
    shutil.copytree(examples, tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        [sys.executable, "-c", script_of(page)], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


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

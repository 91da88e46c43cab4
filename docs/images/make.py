"""Make the pictures in this folder again. Needs the development dependencies, and `chromium` on PATH."""

import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Page, sync_playwright
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

HERE = Path(__file__).resolve().parent
PUSU = [sys.executable, "-m", "pusu"]
WIDTH, TERMINAL_COLUMNS = 1160, 134
TRAIN = "train examples/penguins.csv --target species -o penguins.pusu"
EXPLAIN = "explain penguins.pusu examples/penguins.csv --row 300 --top 4"
REPORT = "report penguins.pusu examples/penguins.csv -o report.html"
TYPED = {"island": "Dream", "bill_length_mm": "44.5", "bill_depth_mm": "18", "flipper_length_mm": "195"}
TERMINAL = (
    '<body style="margin: 0"><pre style="margin: 0; padding: 16px; background: #161b22; color: #e6ebf0; '
    'font: 14px/19px DejaVu Sans Mono, Menlo, monospace">{code}</pre></body>'
)


def pusu(arguments: str, folder: Path) -> str:
    """What the command prints on a colour terminal."""
    terminal = {"FORCE_COLOR": "1", "TERM": "xterm-256color", "COLUMNS": str(TERMINAL_COLUMNS)}
    line = [*PUSU, *shlex.split(arguments)]
    return subprocess.check_output(line, cwd=folder, env=os.environ | terminal, encoding="utf-8")


def draw_explanation(page: Page, folder: Path) -> None:
    console = Console(file=io.StringIO(), record=True, width=TERMINAL_COLUMNS)
    console.print(Text.from_ansi(f"$ pusu {EXPLAIN}\n{pusu(EXPLAIN, folder).rstrip()}"))
    page.set_content(console.export_html(theme=MONOKAI, inline_styles=True, code_format=TERMINAL))
    page.locator("pre").screenshot(path=HERE / "explain.png")


def draw_report(page: Page, folder: Path) -> None:
    """Down to the end of the first row of the columns' plots."""
    pusu(REPORT, folder)
    page.goto((folder / "report.html").as_uri())
    plot = page.locator("section", has_text="What each column says").locator("figure").first
    height = plot.evaluate("figure => figure.getBoundingClientRect().bottom + 10")
    clip = {"x": 0, "y": 0, "width": WIDTH, "height": height}
    page.screenshot(path=HERE / "report.png", full_page=True, clip=clip)


def draw_page(page: Page, folder: Path) -> None:
    line = [*PUSU, "serve", "penguins.pusu", "--port", "0"]
    with subprocess.Popen(line, cwd=folder, stderr=subprocess.PIPE, encoding="utf-8") as server:
        try:
            page.goto(next(found[0] for said in server.stderr if (found := re.search(r"http://\S+", said))))
            for name, value in TYPED.items():
                page.get_by_label(name).fill(value)
                page.locator("#answer", has_text=f"{name} = {value}").wait_for()
            page.screenshot(path=HERE / "page.png", full_page=True)
        finally:
            server.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch)
        shutil.copytree(HERE.parent.parent / "examples", folder / "examples")
        pusu(TRAIN, folder)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for draw in (draw_explanation, draw_report, draw_page):
            draw(browser.new_page(viewport={"width": WIDTH, "height": 600}), folder)


if __name__ == "__main__":
    main()

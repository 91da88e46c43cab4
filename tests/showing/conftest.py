import re
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

import pusu


@pytest.fixture(scope="session")
def hostile():
    """A table whose every name and value would do something if it were taken for markup."""
    labels = ["<script>window.hacked=1</script>", "好评 $x^2$"]
    values = ['"><img src=x onerror="window.hacked=1">', "$\\frac{$", "北京\x1b[31m", "[bold]{{ 7*7 }}"]
    table = {
        "<b>城市</b>": [values[row % 2 * 2 + row // 2 % 2] for row in range(24)],
        "价格$": [10.0 + row % 2 * 5 + row % 5 for row in range(24)],
        "评论": [("太难吃了 </div><script>x", "味道很好吃 $a$")[row % 2] for row in range(24)],
        "label": [labels[row % 2] for row in range(24)],
    }
    return table, pusu.train(table, "label", plain=True, columns={"评论": "multinomial"})


@contextmanager
def _serving(path, *options):
    line = [sys.executable, "-m", "pusu", "serve", str(path), "--port", "0", *options]
    with subprocess.Popen(line, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield next(found[0] for said in process.stderr if (found := re.search(r"http://[\d.:]+", said)))
        finally:
            process.terminate()
            assert "Traceback" not in process.stderr.read()


@pytest.fixture(scope="module")
def serve():
    """Starts `pusu serve` on a model file, and gives its address."""
    with ExitStack() as stack:
        yield lambda path, *options: stack.enter_context(_serving(path, *options))


@pytest.fixture
def page(browser):
    """A tab that must stay free of errors, and of any markup that came from users' text."""
    page, complaints = browser.new_page(), []
    page.on("pageerror", complaints.append)
    page.on("console", lambda said: "Failed to load resource" in said.text or complaints.append(said.text))
    yield page
    assert page.evaluate("window.hacked") is None
    assert page.locator("img, body script:not([src])").count() == 0
    assert not complaints
    page.close()


@pytest.fixture(params=["390 light", "390 dark", "1200 light", "1200 dark"])
def any_screen(page, request):
    width, scheme = request.param.split()
    page.set_viewport_size({"width": int(width), "height": 700})
    page.emulate_media(color_scheme=scheme)
    return page


@pytest.fixture(scope="session")
def flaws():
    """Lists what is faint or cut off in a page, as it is rendered."""
    script = Path(__file__).with_name("flaws.js").read_text("utf-8")
    return lambda page: page.evaluate(script)


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        started = playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )
        yield started
        started.close()

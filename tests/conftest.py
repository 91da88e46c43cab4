import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

# By default, Hypothesis tries the same examples on every run. `--hypothesis-profile explore` tries more, and
# new ones each time; add `--hypothesis-seed N` to repeat such a run.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("explore", settings.get_profile("seeded"), derandomize=False, max_examples=1000)


def pytest_configure(config):
    settings.load_profile(config.getoption("--hypothesis-profile") or "seeded")


EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES


@pytest.fixture(scope="session")
def public_data():
    if "PUSU_DATA" not in os.environ:
        pytest.skip("PUSU_DATA does not name the folder of public data")
    return Path(os.environ["PUSU_DATA"])


@pytest.fixture
def command(tmp_path):
    """Runs `pusu` as a real process in a scratch folder, and checks its exit status."""

    def run(*arguments, status=0, **options):
        line = [sys.executable, "-m", "pusu", *map(str, arguments)]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, encoding="utf-8", **options)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def entangled():
    """Makes a seeded table whose label shows only in two numbers together, and in three categories."""

    def make(rows, seed=0, classes=3):
        random = np.random.default_rng(seed)
        label, length = random.integers(0, classes, rows), random.normal(0, 3, rows)
        first, second, chance = random.integers(0, 3, (3, rows))
        third = np.where(random.random(rows) < 0.95, (first + second + label) % 3, chance)
        table = {
            "length": length.round(2),
            "width": (length + random.normal(0.5 * label, 0.5)).round(2),
            "first": np.array(list("pqr"))[first],
            "second": np.array(list("ijk"))[second],
            "third": np.where(random.random(rows) < 0.05, None, np.array(list("xyz"))[third]),
            "label": np.char.add("c", label.astype(str)),
        }
        return {name: cells.tolist() for name, cells in table.items()}

    return make


@pytest.fixture(scope="session")
def customers():
    """Makes a seeded table whose label follows a number, a category, a pair of columns and a text."""

    def make(rows, seed=0):
        random = np.random.default_rng(seed)
        age, plan, region = (
            random.normal(40, 12, rows).round(1),
            random.integers(0, 3, rows),
            random.integers(0, 2, rows),
        )
        paid = random.integers(0, 2, rows)
        odds = (age - 40) / 12 + (plan - 1) + 2.0 * ((region == paid) - 0.5)
        left = random.random(rows) < 1 / (1 + np.exp(-odds))
        words = random.integers(0, 300, (rows, 6))
        words[:, 0] = np.where(random.random(rows) < 0.4, 300 + left, words[:, 0])
        return {
            "age": [
                None if gap else value
                for value, gap in zip(age.tolist(), random.random(rows) < 0.05, strict=True)
            ],
            "plan": [("basic", "plus", "pro")[code] for code in plan],
            "region": [("north", "south")[code] for code in region],
            "paid": [("card", "cash")[code] for code in paid],
            "note": [" ".join(f"w{word}" for word in row) for row in words.tolist()],
            "label": [("stayed", "left")[code] for code in left.tolist()],
        }

    return make

"""The switches behind the extra runs of the suite in `.ci/run` do what those runs rely on."""

import os
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest

from pusu.kernels.tokens import join_tokens

PROBE = """
from pusu.kernels.tokens import join_tokens

for steps in (1, 10**9, 1):
    print("interpreted" if join_tokens.for_workload(steps) is join_tokens.plain else "compiled")
"""


@pytest.mark.parametrize(
    ("mode", "ways"),
    [
        ("", ["interpreted", "compiled", "compiled"]),
        ("interpreted", ["interpreted"] * 3),
        ("compiled", ["compiled"] * 3),
    ],
)
def test_the_mode_decides_how_small_then_large_then_small_work_runs(mode, ways):
    environment = os.environ | {"PUSU_KERNELS": mode}
    assert subprocess.check_output([sys.executable, "-c", PROBE], env=environment, text=True).split() == ways


def test_an_unknown_mode_is_refused(command, examples):
    environment = os.environ | {"PUSU_KERNELS": "fast"}
    done = command("train", examples / "penguins.csv", "--target", "species", status=2, env=environment)
    assert "PUSU_KERNELS is 'fast'" in done.stderr


def test_an_index_out_of_range_is_caught_just_when_bounds_checks_are_on():
    """Run without checks, this caches unchecked code. So a run with checks fails if it shares that cache."""
    checked = os.environ.get("NUMBA_BOUNDSCHECK") == "1"
    # A token of four bytes, in a view of two. Unchecked, the read still stays within the whole array.
    data = np.zeros(16, np.uint8)[:2]
    with pytest.raises(IndexError) if checked else nullcontext():
        _, starts, _ = join_tokens.compiled(data, np.array([0, 4]), np.array([0, 1]))
        assert starts[2] - starts[1] == 4 + len(" ")

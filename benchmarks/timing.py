"""Time pusu beside a peer, and print the results as a Markdown table."""

from collections.abc import Callable
from time import perf_counter

Work = Callable[[], object]


def seconds(work: Work, calls: int = 1) -> float:
    start = perf_counter()
    for _ in range(calls):
        work()
    return (perf_counter() - start) / calls


def side_by_side(peer: Work, ours: Work, runs: int = 3, calls: int = 1) -> tuple[float, float]:
    """The best warm time of each. They take turns, so that a busy moment costs both alike."""
    seconds(peer, calls), seconds(ours, calls)
    times = [(seconds(peer, calls), seconds(ours, calls)) for _ in range(runs)]
    return min(pair[0] for pair in times), min(pair[1] for pair in times)


def header(peer: str = "scikit-learn") -> None:
    print(f"| work | {peer} | pusu | ratio | target |\n|---|--:|--:|--:|--:|")


def row(work: str, peer: float, ours: float, target: float | None = None) -> bool:
    """Print one row, and say whether it meets its target."""
    met = target is None or peer / ours >= target
    goal = "" if target is None else f"{target:g}×" + ("" if met else " (missed)")
    print(f"| {work} | {duration(peer)} | {duration(ours)} | {peer / ours:.1f}× | {goal} |", flush=True)
    return met


def compare(
    work: str, peer: Work, ours: Work, target: float | None = None, runs: int = 3, calls: int = 1
) -> bool:
    return row(work, *side_by_side(peer, ours, runs, calls), target)


def duration(time: float) -> str:
    unit, size = ("s", 1.0) if time >= 0.9995 else ("ms", 1e-3) if time >= 0.9995e-3 else ("µs", 1e-6)
    return f"{time / size:.3g} {unit}"

from typing import Any


def strongest_reasons(
    scorer: Any, batch: Any, scored: Any, verdicts: Any, probabilities: Any, count: int
) -> dict[str, Any]:
    raise NotImplementedError

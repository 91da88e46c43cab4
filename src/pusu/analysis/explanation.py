from typing import Any


class Explanation:
    pass


def explanation(scorer: Any, row: Any) -> Explanation:
    raise NotImplementedError

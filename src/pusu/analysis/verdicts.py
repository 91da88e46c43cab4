"""A batch's verdicts, and the lines of evidence behind them. `--reasons` and `explain` both read this."""

from typing import NamedTuple

import numpy as np

from pusu.distributions.log_scores import LogScores
from pusu.evidence.contributions import Contributions, one_line_each
from pusu.evidence.protocol import Coverage
from pusu.model.scorer import Scorer
from pusu.schema.batch import Batch


class Verdicts(NamedTuple):
    scores: LogScores  # (rows, classes)
    probabilities: np.ndarray
    classes: np.ndarray  # the place of each row's verdict
    coverage: Coverage

    @classmethod
    def of(cls, scorer: Scorer, batch: Batch) -> Verdicts:
        coverage = Coverage(np.zeros(batch.size, bool))
        scores = scorer.scores(batch, coverage)
        probabilities = scorer.probabilities(scores)
        return cls(scores, probabilities, scorer.decide(probabilities), coverage)

    def runners_up(self) -> np.ndarray:
        """Each row's best class but its own, by score, since probabilities round to zero; or the only one."""
        others = np.nan_to_num(self.scores.to_real())
        others[np.arange(len(others)), self.classes] = -np.inf
        return others.argmax(axis=1)


class Lines(NamedTuple):
    """One feature's lines of evidence."""

    contributions: Contributions
    margins: np.ndarray  # how far each favours its row's verdict over the runner-up, in log odds


def weigh_lines(scorer: Scorer, batch: Batch, verdicts: np.ndarray, runners_up: np.ndarray) -> list[Lines]:
    features = one_line_each([feature.contributions(batch) for feature in scorer.features])
    return [Lines(lines, lines.margins(verdicts, runners_up)) for lines in features]

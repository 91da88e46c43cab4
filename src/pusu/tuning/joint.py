"""Evidence from several columns together, added to the single columns' where it clearly holds out better.

Each kind proposes a feature, given what is predicted so far. The single columns keep their weights relative
to one another, so only a few weights are fitted here, and they need no cross-validation of their own.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from pusu.distributions.log_scores import LogScores
from pusu.distributions.posterior import log_losses
from pusu.evidence.held_out import HeldOutTask, StackingFeatures
from pusu.evidence.protocol import Feature, Proposal, Shortfall
from pusu.features.catalog import FEATURE_CLASSES
from pusu.tuning.calibration import OutOfFold, Tuned, fit_inverse_temperature
from pusu.tuning.newton import Fit, Problem, fit_weights
from pusu.tuning.sample import with_copies_together
from pusu.tuning.screening import Screened


class _Bar(NamedTuple):
    """By how much held-out loss must fall."""

    errors: float  # standard errors
    share: float = 0.0  # of the loss


_PROMISING, _USEFUL = _Bar(0.5), _Bar(1.0, 0.002)  # of a kind's cheaper proposals, and of its last
# For all the useful kinds together: a sure gain, or a likely one that is large. Else the model stays simple.
_CLEAR = (_Bar(3.0, 0.0075), _Bar(1.5, 0.05))
_OVERLAP = 0.85
_LEAST_LOSS = 15.0  # in all; with less there is nothing that could be clearly gained
_LEAST_OWN_WEIGHT = 0.05  # the single columns keep this much, so that they still show in plots and drift


class _Stack(NamedTuple):
    proposals: Sequence[Proposal]
    evidence: np.ndarray  # the single columns', and then the proposals'
    fit: Fit
    predicted: np.ndarray  # (rows, classes)
    losses: np.ndarray  # of each row


class JointTuner:
    def __init__(self, task: HeldOutTask, tuned: Tuned) -> None:
        task = task._replace(sample=with_copies_together(task.sample))
        self.task, self.tuned, self.rows = task, tuned, np.arange(len(tuned.scores))
        self.labels, self.weights = (
            task.sample.targets.codes[self.rows],
            task.sample.scoring_weights(self.rows),
        )
        # Scores that the weights were fitted to would flatter the single columns.
        self._scores = tuned.scores.astype(np.float64)
        self._scores[tuned.out_of_fold.rows] = tuned.out_of_fold.evidence.finite
        self.alone = self._stack([])

    def propose(self, screened: Screened) -> Tuned:
        """With whatever is admitted. It reads only columns that were `screened`."""
        if self.alone.losses.sum() < _LEAST_LOSS:
            return self.tuned
        useful = self.alone
        for kind in FEATURE_CLASSES:
            tried, shortfall = None, Shortfall(screened.passed, screened.failed, useful.predicted)
            for proposal in kind.propose(self.task, shortfall):
                tried = self._stack([*useful.proposals, proposal])
                if not self._clears(_PROMISING, tried, useful):
                    break
            if tried and self._clears(_USEFUL, tried, useful):
                useful = tried
        return (
            self._combined(useful)
            if any(self._clears(bar, useful, self.alone) for bar in _CLEAR)
            else self.tuned
        )

    def reweigh(self, features: Sequence[Feature]) -> Tuned:
        """With these, which the plan already counts."""
        proposals = [Proposal(own, own.held_out(self.task, len(self.rows), None)) for own in features]
        return self._combined(self._stack(proposals))

    def _stack(self, proposals: Sequence[Proposal]) -> _Stack:
        offered = [proposal.held_out.features for proposal in proposals]
        # What is expected of the proposals is expected to come out of the single columns' weight.
        expected, firmness = (
            sum(own.centre.sum() for own in offered),
            max([1, *(own.ridge.max() for own in offered)]),
        )
        own = StackingFeatures.of_log_likelihoods([self._scores])
        parts = [
            own._replace(ridge=own.ridge * firmness, centre=np.array([1 - _OVERLAP * expected])),
            *offered,
        ]
        evidence, ridge, signed, centre = StackingFeatures.concatenate(parts, *self.tuned.scores.shape)
        log_prior = self.task.log_prior
        fit = fit_weights(Problem(evidence, self.labels, self.weights, log_prior, ridge, signed, centre))
        predicted = fit.predict(evidence, log_prior)
        return _Stack(proposals, evidence, fit, predicted, self.weights * log_losses(predicted, self.labels))

    def _clears(self, bar: _Bar, tried: _Stack, before: _Stack) -> bool:
        """A paired test, in which a group's rows are one observation."""
        gains = before.losses - tried.losses
        by_group = np.bincount(self.task.sample.groups[self.rows], gains - gains.mean())
        return bool(gains.sum() > max(bar.errors * np.linalg.norm(by_group), bar.share * before.losses.sum()))

    def _combined(self, stack: _Stack) -> Tuned:
        tuned, sample, log_prior = self.tuned, self.task.sample, self.task.log_prior
        fit = stack.fit._replace(
            weights=np.append(max(stack.fit.weights[0], _LEAST_OWN_WEIGHT), stack.fit.weights[1:])
        )
        held = tuned.out_of_fold.rows
        out_of_fold = OutOfFold(held, LogScores(fit.scores(stack.evidence[:, held])))
        factor = fit_inverse_temperature(out_of_fold, sample, log_prior, selected=True)
        out_of_fold = out_of_fold.scaled(factor)

        sizes = [1, *(len(proposal.held_out.features.ridge) for proposal in stack.proposals)]
        [own], *weights = np.split(factor * fit.weights, np.cumsum(sizes)[:-1])
        params = tuned.params.scaled(float(own))
        added = [
            proposal.held_out.to_params(tuple(its.tolist()))
            for proposal, its in zip(stack.proposals, weights, strict=True)
        ]
        bias = dict(zip(sample.targets.classes, (factor * fit.bias).tolist(), strict=True))
        for at in reversed(range(len(added))):
            if stack.proposals[at].feature.holds_bias and weights[at].any():
                added[at], bias = replace(added[at], bias=bias), {}
                break
        params = replace(
            params,
            features=(*params.features, *added),
            bias={key: own + bias.get(key, 0.0) for key, own in params.bias.items()},
            without_joint=tuned.out_of_fold.summary(sample, log_prior),
            with_joint=out_of_fold.summary(sample, log_prior),
        )
        features = (*tuned.plan.features, *(proposal.feature for proposal in stack.proposals))
        return Tuned(replace(tuned.plan, features=features), params, out_of_fold, fit.scores(stack.evidence))

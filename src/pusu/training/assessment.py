"""What a trained model can promise: on new rows and on new groups."""

from msgspec.structs import asdict, replace

from pusu.evidence.held_out import DedupedSample
from pusu.model.params import Estimate
from pusu.training.fitting import HeldOut, Trained
from pusu.training.options import Options, class_key
from pusu.tuning.estimate import FalseAlarmLimit, Predicted, choose_threshold, cross_validate_plain
from pusu.tuning.leaks import leak_notes, plain_suspects
from pusu.tuning.sample import among_known_identifiers


def hold_out_plain(trained: Trained, sample: DedupedSample) -> HeldOut:
    plan, smoothing = trained.plan, trained.params.smoothing
    new_rows = new_groups = cross_validate_plain(plan, sample, smoothing)
    if sample.identifier:
        new_rows = cross_validate_plain(plan, among_known_identifiers(sample), smoothing)
    return HeldOut(plain_suspects(sample), new_rows, new_groups)


def assess(trained: Trained, held_out: HeldOut, options: Options) -> None:
    """Add the estimate, any threshold, and notes on leaks."""
    sample, scorer, counts = held_out.candidates.sample, trained.scorer(), trained.counts
    column = sample.identifier or options.group
    cases = [Predicted.of(scorer, sample, held_out.new_rows, new_groups=not sample.identifier)]
    if sample.identifier:
        cases.append(Predicted.of(scorer, sample, held_out.new_groups, new_groups=True))
    elif not column and sample.discounts.min() < 1:
        # Large groups of near copies were discounted, but new rows will have training's class shares.
        cases = [cases[0].with_class_weights(counts.weights)]
    if rate := options.max_false_positive_rate:
        limit = FalseAlarmLimit(class_key(options.positive, trained.plan, counts), float(rate))
        threshold = choose_threshold(cases, int(counts.positions([limit.positive])[0]), limit)
        trained.params = replace(trained.params, threshold=threshold)
        scorer = trained.scorer()
    baseline = float(counts.weights.max() / counts.weights.sum())
    usual = cases[0].performance(scorer, None if sample.identifier else column)
    new_groups = cases[-1].performance(scorer, column) if column else None
    estimate = Estimate(**asdict(replace(usual, baseline_accuracy=baseline)), new_groups=new_groups)
    trained.params = replace(trained.params, estimate=estimate)
    trained.notes += leak_notes(held_out.candidates)

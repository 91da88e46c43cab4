from collections.abc import Sequence

from click import command

from pusu.cli import common
lazy from pusu.api import load
lazy from pusu.io.source import ReadOptions
lazy from pusu.render.views import evaluation_view


@command()
@common.MODEL_FILE
@common.DATA
@common.EVALUATING
@common.reading_options
@common.AS_JSON
def evaluate(
    model_file: str,
    data: Sequence[str],
    target: str | None,
    weight: str | None,
    positive: str | None,
    threshold: float | None,
    cost: str | None,
    min_confidence: float | None,
    by: str | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Measure a model on labelled rows that it has not learned."""
    model = load(model_file)
    source = common.open_for(model, data, reading, True, target)
    with common.progress_bar() as progress:
        result = model.evaluate(
            source,
            target,
            weight=weight,
            positive=positive,
            threshold=threshold,
            cost=cost,
            min_confidence=min_confidence,
            by=by,
            progress=progress,
        )
    common.say(*model.notes)
    if as_json:
        common.print_json(result.as_dict())
    else:
        common.show(evaluation_view(result))

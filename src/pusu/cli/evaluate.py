from pusu.cli import common


def evaluate(
    model_file: common.ModelFile,
    data: common.Data,
    target: common.Target = None,
    weight: common.Weight = None,
    positive: common.Positive = None,
    threshold: common.Threshold = None,
    cost: common.Cost = None,
    min_confidence: common.MinConfidence = None,
    by: common.By = None,
    encoding: common.Encoding = None,
    separator: common.Separator = None,
    sheet: common.Sheet = None,
    header: common.Header = None,
    as_json: common.AsJson = False,
) -> None:
    """Measure a model on labelled rows that it has not learned."""
    from pusu.api import load

    model = load(model_file)
    source = common.open_for(model, data, (encoding, separator, sheet, header), True, target)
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
        from pusu.render.views import evaluation_view

        common.show(evaluation_view(result))

from pusu.cli import common


def evaluate(
    model_file: common.ModelFile,
    data: common.Data,
    target: common.Target = None,
    weight: common.Weight = None,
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
        result = model.evaluate(source, target, weight=weight, progress=progress)
    common.say(*model.notes)
    if as_json:
        common.print_json(result.as_dict())
    else:
        from pusu.render.views import evaluation_view

        common.show(evaluation_view(result))

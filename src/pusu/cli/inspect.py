from pusu.cli import common


def inspect(model_file: common.ModelFile, as_json: common.AsJson = False) -> None:
    """Show a model's priors, tables and most telling words."""
    from pusu.api import load

    summary = load(model_file).inspect()
    if as_json:
        common.print_json(summary)
    else:
        from pusu.render.views import summary_view

        common.show(summary_view(summary))

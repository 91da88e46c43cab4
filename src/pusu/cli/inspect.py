from click import command

from pusu.cli import common


@command()
@common.MODEL_FILE
@common.AS_JSON
def inspect(model_file: str, as_json: bool) -> None:
    """Show a model's priors, tables and most telling words."""
    from pusu.api import load

    summary = load(model_file).inspect()
    if as_json:
        common.print_json(summary)
    else:
        from pusu.render.views import summary_view

        common.show(summary_view(summary))

from click import command

from pusu.cli import common
lazy from pusu.api import load
lazy from pusu.render.views import summary_view


@command()
@common.MODEL_FILE
@common.AS_JSON
def inspect(model_file: str, as_json: bool) -> None:
    """Show a model's priors, tables and most telling words."""
    summary = load(model_file).inspect()
    if as_json:
        common.print_json(summary)
    else:
        common.show(summary_view(summary))

import sys

from click import command, option

from pusu.cli import common
from pusu.errors import PusuError, listing, printable
lazy from pusu.api import load
lazy from pusu.export.sql import added_columns


@command()
@common.MODEL_FILE
@option("--sql", required=True, metavar="DIALECT", help="sqlite, duckdb or postgres.")
@option("--table", required=True, metavar="NAME", help="The table or view to score; may be SCHEMA.NAME.")
@option("--prefix", default="", metavar="TEXT", help="Put this before each added column's name.")
def export(model_file: str, sql: str, table: str, prefix: str) -> None:
    """Print a SQL query that scores a table inside its database."""
    model = load(model_file)
    query = model.to_sql(sql, table, prefix)
    # Values are written with escapes, but SQL has none for names.
    if sys.stdout.isatty() and printable(query) != query:
        raise PusuError("A name in the query holds control characters. Send it to a file, with > query.sql.")
    added = {name.lower() for name in added_columns(model.scorer, prefix)}
    if shared := [name for name in (*model.columns, model.plan.target or "") if name.lower() in added]:
        common.say(f"The training data also has {listing(shared)}. To keep the names apart, pass --prefix.")
    print(query)

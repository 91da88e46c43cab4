"""An estimate's figures, in the order to read them in, each with the rows that it is about."""

from msgspec import to_builtins

lazy from pusu.analysis.summary import Json
lazy from pusu.model.params import Estimate

_SLIGHT_LOSS = 0.02


def promises(given: Estimate | Json) -> list[tuple[str, Json]]:
    """The figure for later rows leads where it is worse."""
    estimate = to_builtins(given)
    new_groups, later = estimate["new_groups"], estimate["later"]
    figures = [("new rows", estimate)]
    if new_groups:
        unseen = (f"rows with a new {new_groups['column']}", new_groups)
        seen = (f"new rows whose {new_groups['column']} may have been seen before", estimate)
        figures = [unseen] if estimate["column"] else [seen, unseen]
    if later:
        worse = (
            later["accuracy"] < estimate["accuracy"]
            or later["log_loss"] > estimate["log_loss"] + _SLIGHT_LOSS
        )
        figures.insert(0 if worse else len(figures), (f"later rows (by {later['column']})", later))
    return figures

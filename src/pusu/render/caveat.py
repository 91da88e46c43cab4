"""What to say of an evaluation's rows that the model has learned, in the terminal and in HTML alike."""

from pusu.errors import plural
from pusu.wording import option
lazy from pusu.analysis.evaluation import Evaluation


def caveat(result: Evaluation) -> str:
    """Empty where the model has no record."""
    if result.learned is None:
        return ""
    if not result.learned:
        return "The model has learned none of these rows."
    some = f"{result.learned:,} of the {plural(result.rows, 'row')}"
    if result.flattered:
        advice = f" Measure it on other rows, or train with {option('estimate')}." * (not result.estimate)
        return f"The model has learned {some}, so the figures measured on them flatter it.{advice}"
    match = f"{some} {'equals' if result.learned == 1 else 'equal'} a row that the model has learned"
    if result.learned_by_chance:
        return f"{match}. Its rows repeat, so about {result.learned_by_chance:,} would by chance alone."
    return f"{match}."

"""Results that can display themselves. Rich and Jinja2 are loaded only when they do."""

from pusu.analysis import evaluation, explanation
lazy from pusu.render.html import in_notebook
lazy from pusu.render.reasoning import plain_text


class Explanation(explanation.Explanation):
    def __str__(self) -> str:
        return plain_text(self)

    def _repr_html_(self) -> str:
        return in_notebook("explanation", self)


class Evaluation(evaluation.Evaluation):
    def _repr_html_(self) -> str:
        return in_notebook("evaluation", self, "in_full")

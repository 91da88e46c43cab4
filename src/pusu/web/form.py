"""The page's form: its fields, and the answer to what is typed in them."""

from dataclasses import replace
from difflib import get_close_matches
from typing import Any, NamedTuple

from pusu.analysis.explanation import Explanation, explanation
from pusu.api import Model
from pusu.errors import PusuError, plural, shorten
from pusu.render.html import fragment
from pusu.schema.calendar import example_date
from pusu.schema.columns import ColumnSpec
from pusu.web.rows import batch_of
from pusu.wording import worded

_MOST_OFFERED = 2000  # values of a column; of more, only the commonest are


class Field(NamedTuple):
    name: str
    long: bool
    hint: str
    choices: list[str]


class Answer(NamedTuple):
    verdict: str  # HTML; empty where nothing typed is evidence
    evidence: str  # HTML; empty where nothing typed could be read
    remarks: dict[str, str]  # by column: why what it holds was left out


class Form:
    def __init__(self, model: Model) -> None:
        self.model, self.summary = model, model.inspect()
        self._known: dict[str, set[str]] = {}  # by column, the keys of its values
        for feature, statistics in zip(model.plan.features, model.counts.statistics, strict=True):
            for name, keys in feature.held_values(statistics).items():
                self._known.setdefault(name, set()).update(filter(None, keys))
        self.fields = {own.name: self._field(own) for own in model.plan.columns if own.kind != "ignore"}

    def _field(self, column: ColumnSpec) -> Field:
        if column.reads == "values":
            keys = self._known.get(column.name, set())
            return Field(column.name, False, f"one of {plural(len(keys), 'value')}", self._offered(column))
        if column.reads == "numbers":
            span = column.reason.removeprefix("numbers from ")
            return Field(column.name, False, "a number" if span == column.reason else span, [])
        if column.reads == "dates":
            return Field(column.name, False, f"as {example_date(self.model.plan, column.name)}", [])
        hint = f"{column.width:,} numbers" if column.reads == "matrix" else "Type or paste a text"
        return Field(column.name, True, hint, [])

    def _offered(self, column: ColumnSpec) -> list[str]:
        keys = self._known.get(column.name, set())
        if len(keys) > _MOST_OFFERED:
            return self.summary["tables"][column.name]["values"]
        return sorted(map(column.normalizer.show, keys), key=str.casefold)

    def answer(self, typed: dict[str, Any]) -> Answer:
        """The verdict on the fields that can be read. The page may be of an earlier model, with others."""
        row = {name: cell for name, cell in typed.items() if name in self.fields}
        unreadable: dict[str, str] = {}
        try:
            why = self._explained(row)
        except PusuError:
            unreadable = {name: fault for name, cell in row.items() if (fault := self._fault(name, cell))}
            row = {name: cell for name, cell in row.items() if name not in unreadable}
            why = self._explained(row)
        if why is None:
            return Answer("", "", unreadable)
        unseen = {name: remark for name, cell in row.items() if (remark := self._unseen(name, cell))}
        informed = any(term.kind not in ("prior", "absent") for term in why.terms)
        verdict = fragment("explanation", why, "verdict") if informed else ""
        return Answer(verdict, fragment("explanation", why, "evidence"), unreadable | unseen)

    def _explained(self, row: dict[str, Any]) -> Explanation | None:
        """Fields that are not filled in are in plain sight, so they are not listed as skipped."""
        if not row:
            return None
        why = explanation(self.model.scorer, batch_of(self.model.plan, [row]))
        return replace(why, skipped=[own for own in why.skipped if own.column in row])

    def _fault(self, name: str, cell: Any) -> str | None:
        try:
            self._explained({name: cell})
        except PusuError as error:
            fault = worded(error.message, "http").removeprefix("rows[0]: ")
            return fault[:1].upper() + fault[1:]
        return None

    def _unseen(self, name: str, cell: Any) -> str | None:
        column = self.model.plan.by_name[name]
        if column.reads != "values" or not (key := column.normalizer.key(cell)):
            return None
        if key in self._known.get(name, ()):
            return None
        by_folded = {choice.casefold(): choice for choice in self.fields[name].choices}
        nearest = get_close_matches(key.casefold(), by_folded, n=1)
        advice = f" Did you mean {shorten(by_folded[nearest[0]])}?" if nearest else ""
        return f"{shorten(cell)} was not seen in training.{advice}"

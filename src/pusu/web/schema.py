"""The requests and answers of one model, as OpenAPI describes them and as the page asks for them."""

from __future__ import annotations

from typing import Any, NamedTuple

from pusu.api import Model
from pusu.schema.categories import MISSING_SHOWN


class Field(NamedTuple):
    name: str
    long: bool
    hint: str
    choices: list[str]


def fields(model: Model, summary: dict[str, Any]) -> list[Field]:
    found = []
    for column in model.plan.columns:
        if column.reads == "values":
            choices = [own for own in summary["tables"][column.name]["values"] if own != MISSING_SHOWN]
            found.append(Field(column.name, False, ", ".join(choices[:4]), choices))
        elif column.reads == "numbers":
            found.append(
                Field(column.name, False, column.reason if "from" in column.reason else "a number", [])
            )
        elif column.kind != "ignore":
            hint = f"{column.width:,} numbers" if column.reads == "matrix" else "Type or paste a text"
            found.append(Field(column.name, True, hint, []))
    return found


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _json(schema: Any, description: str = "") -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


_CELLS = {"numbers": ["number", "string", "null"], "tokens": ["array", "string", "null"], "matrix": ["array"]}
_REFUSALS = {
    "400": "The body is not JSON.",
    "403": "The request came from another site, or under an unknown host name.",
    "413": "The request is too large.",
    "422": "A row cannot be read.",
}


def described(document: dict[str, Any], model: Model) -> dict[str, Any]:
    """An OpenAPI document, with this model's columns and classes filled in."""
    cells = {
        column.name: {"type": _CELLS.get(column.reads, ["string", "number", "boolean", "null"])}
        for column in model.plan.used
    }
    alone = model.plan.one_text or model.plan.reads_matrix
    row = {"type": "object", "properties": cells, "required": list(cells) if alone else []}
    by_class = {"type": "object", "additionalProperties": {"type": "number"}}
    verdict = {"label": {"enum": model.classes}, "probabilities": by_class}
    listed, mapped = _array({"type": "object"}), {"type": "object"}
    why = _object(
        **verdict, runner_up={}, scores=mapped, terms=listed, skipped=listed, texts=mapped, notes=_array({})
    )
    answers = {
        "/predict": _object(predictions=_array(_object(**verdict))),
        "/explain": _object(explanations=_array(why)),
    }
    refusals = {code: _json(_object(detail={"type": "string"}), cause) for code, cause in _REFUSALS.items()}
    for path, answer in answers.items():
        document["paths"][path]["post"] |= {
            "requestBody": _json(
                _object(rows=_array(row)), "A missing cell is null. A column that is left out is skipped."
            )
            | {"required": True},
            "responses": {"200": _json(answer, "One answer for each row, in order."), **refusals},
        }
    return document

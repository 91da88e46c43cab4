"""The requests and answers of one model, as OpenAPI describes them."""

from collections.abc import Sequence
from typing import Any

from pusu.analysis.profiles import probes
from pusu.api import Model
from pusu.schema.calendar import example_date
from pusu.schema.columns import ColumnSpec, Schema

_WIDEST_EXAMPLE = 1000  # of a matrix
_EXAMPLE_CELLS: dict[str, Any] = {"numbers": 1, "text": "a few words", "tokens": ["a", "few", "words"]}


def _example_cell(schema: Schema, column: ColumnSpec, values: Sequence[float | str]) -> Any:
    """The commonest value, or a round number from the middle of the range."""
    if column.reads == "matrix":
        return [1] + [0] * (column.width - 1)
    if column.reads == "dates":
        return example_date(schema, column.name)
    if column.reads == "values":
        return next((column.normalizer.show(str(key)) for key in values if key), None)
    if column.reads == "numbers" and values:
        low, high = float(values[0]), float(values[-1])
        middle = (low + high) / 2
        return round(middle) if high - low > 1 else float(f"{middle:.3g}")
    return _EXAMPLE_CELLS.get(column.reads)


def _example(model: Model) -> dict[str, Any]:
    """A request that the model accepts, as the entry of a media type. A very wide matrix has none."""
    columns = [column for column in model.plan.columns if column.kind != "ignore"]
    if any(column.width > _WIDEST_EXAMPLE for column in columns):
        return {}
    values = probes(model.scorer)
    row = {own.name: _example_cell(model.plan, own, values.get(own.name, ())) for own in columns}
    return {"example": {"rows": [row]}}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _array(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _json(schema: Any, description: str = "", **more: Any) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema, **more}}}


_CELLS = {
    "numbers": ["number", "string", "null"],
    "dates": ["string", "number", "null"],
    "tokens": ["array", "string", "null"],
    "matrix": ["array"],
}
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
    about = "A missing cell is null. A column that is left out is skipped."
    request = _json(_object(rows=_array(row)), about, **_example(model)) | {"required": True}
    for path, answer in answers.items():
        document["paths"][path]["post"] |= {
            "requestBody": request,
            "responses": {"200": _json(answer, "One answer for each row, in order."), **refusals},
        }
    return document

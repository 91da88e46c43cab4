"""Files of earlier formats, as the present one would have written them. Nothing else knows those formats.

A step works on the header's JSON and the tensors, and imports no feature, so that it stays true as they
change.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from pusu.io.source import normalize_name
from pusu.statistics.base import Tensors

type Json = dict[str, Any]  # as read from a file, before it is checked against the schema
_DOTTED_I = "i\u0307".encode()


def migrate(version: int, header: Json, tensors: Tensors) -> tuple[Json, Tensors]:
    if version != 1:
        raise ValueError(f"there is no format {version}")
    return _from_format_1(header, tensors)


def _from_format_1(header: Json, tensors: Tensors) -> tuple[Json, Tensors]:
    """Format 1 did not list its features. They followed from the columns' kinds, and had fixed names."""
    plan, settings = header["plan"], header["settings"]
    features = dict(_features(plan))
    renamed = {"rows": tensors["rows"], "weights": tensors["weights"]}
    raw_texts = [column["name"] for column in plan["columns"] if column["reads"] == "text"]
    for place, (name, feature) in enumerate(features.items()):
        own: Tensors = {
            key.partition("/")[2]: tensor for key, tensor in tensors.items() if key.startswith(f"{name}/")
        }
        own = _without_second_dots(own) if feature["columns"][0] in raw_texts else own
        renamed |= {f"{place}/{'m2' if part == 'spread' else part}": tensor for part, tensor in own.items()}
    new_plan = {key: plan[key] for key in ("target", "weight", "label_type", "layout", "tuned")}
    new_plan["labels"] = _normalizer(plan["labels"])
    new_plan |= {"columns": list(map(_column, plan["columns"])), "features": list(features.values())}
    params = {key: settings[key] for key in ("smoothing", "prior", "bias", "threshold", "estimate", "rows")}
    params["positive"] = settings["threshold"] and settings["threshold"]["positive"]
    params["features"] = [
        _params(settings["weightings"][name], feature) for name, feature in features.items() if plan["tuned"]
    ]
    return {
        "plan": new_plan,
        "hyperparameters": params,
        "classes": header["classes"],
        "pruned": header["pruned"],
    }, renamed


def _column(column: Json) -> Json:
    kept = {key: column[key] for key in ("name", "kind", "reads", "reason", "width")}
    return kept | {
        "format": {"decimal": column["decimal"], "unit": column["unit"]},
        "normalizer": _normalizer(column["spelling"]),
    }


def _normalizer(spelling: Json) -> Json:
    """Its keys were made with leading zeros and invisible characters as they stood, so they still are."""
    aliases = {"": {}, "words": {"0": "false", "1": "true"}, "digits": {"false": "0", "true": "1"}}
    kept = {key: spelling[key] for key in ("cased", "codes", "shown")}
    return kept | {"digits": None, "invisibles": True, "aliases": aliases[spelling["truths"]]}


def _without_second_dots(tensors: Tensors) -> Tensors:
    """A text's words, with the Turkish İ folded as it now is: to i, and not to i and a second dot."""
    text = tensors["text"].tobytes()
    if _DOTTED_I not in text:
        return tensors
    ends, entries = (
        tensors["lengths"].cumsum().tolist(),
        zip(tensors["classes"].tolist(), tensors["counts"].tolist(), strict=True),
    )
    terms: defaultdict[tuple[int, bytes], Counter[int]] = defaultdict(Counter)
    for group, start, end, size in zip(
        tensors["groups"].tolist(), [0, *ends], ends, tensors["entries"].tolist(), strict=False
    ):
        terms[group, text[start:end].replace(_DOTTED_I, b"i")].update(dict(islice(entries, size)))
    keys = sorted(terms)
    return {
        "rows": tensors["rows"],
        "text": np.frombuffer(b"".join(spelt for _, spelt in keys), np.uint8),
        "lengths": np.array([len(spelt) for _, spelt in keys]),
        "groups": np.array([group for group, _ in keys]),
        "entries": np.array([len(terms[key]) for key in keys]),
        "classes": np.array([label for key in keys for label in terms[key]]),
        "counts": np.array([count for key in keys for count in terms[key].values()]),
    }


def _features(plan: Json) -> Iterator[tuple[str, Json]]:
    """Each feature, after its name in format 1."""
    used = [column for column in plan["columns"] if column["kind"] != "ignore"]
    used.sort(key=lambda column: (len(key := normalize_name(column["name"])), key, column["name"]))

    def names(kind: str, *reads: str) -> list[str]:
        return [column["name"] for column in used if column["kind"] == kind and column["reads"] in reads]

    if columns := names("gaussian", "numbers"):
        yield "gaussian", {"type": "gaussian", "columns": columns}
    if columns := names("categorical", "values"):
        yield "categories", {"type": "categorical", "columns": columns, "count_missing": plan["tuned"]}
    if plan["grids"]:
        yield "grids", _tables("binned", [list(map(_binning, grid)) for grid in plan["grids"]], plan["tuned"])
    if columns := names("bernoulli", "numbers"):
        yield (
            "flags",
            _tables("flags", [[{"type": "bins", "column": name, "edges": [0.0]}] for name in columns], False),
        )
    widths = {column["name"]: column["width"] for column in used}
    for kind in ("multinomial", "bernoulli", "complement"):
        if columns := names(kind, "matrix", "matrix" if kind == "bernoulli" else "numbers"):
            width = sum(widths[name] for name in columns)
            yield (
                f"{kind} counts",
                {"type": "matrix", "columns": columns, "distribution": kind, "width": width},
            )
    for number, column in enumerate((column for column in used if column["reads"] in ("text", "tokens")), 1):
        yield f"text {number}", _text(column)


def _binning(side: Json) -> Json:
    if side["levels"]:
        return {"type": "levels", "column": side["column"], "keys": side["levels"]}
    return {"type": "bins", "column": side["column"], "edges": side["edges"], "bandwidth": side["blur"]}


def _tables(kind: str, interactions: list[list[Json]], count_missing: bool) -> Json:
    columns = list(dict.fromkeys(binning["column"] for axes in interactions for binning in axes))
    return {"type": kind, "columns": columns, "interactions": interactions, "count_missing": count_missing}


def _text(column: Json) -> Json:
    """Having blocks meant being tuned, which also meant symbols, and counting a term once."""
    tuned = bool(column["blocks"])
    return {
        "type": "text",
        "columns": [column["name"]],
        "distribution": column["kind"],
        "blocks": column["blocks"] or ["words"],
        "signs": "symbols" if tuned else "none",
        "counting": "presence" if tuned or column["kind"] == "bernoulli" else "occurrences",
    }


def _params(weighting: Json, feature: Json) -> Json:
    shared = {"smoothing": weighting["smoothing"], "weights": weighting["weights"]}
    by_rule = {
        "textbook": {"type": "textbook"},
        "shrunk": {
            "type": "log_ratio",
            "weight_scale": weighting["unit"],
            "class_weight_scale": weighting["units"],
            "blank_rows": 0.0,  # a missing cell counted in full, however few rows had one
        },
        "blocks": {
            "type": "ngrams",
            "weight_scale": weighting["unit"],
            "frequency_edges": weighting["totals"],
            "concentration_edges": weighting["skews"],
        },
    }
    if weighting["rule"] == "blocks":  # each bucket had two weights, and none for purity
        buckets, offsets = np.split(weighting["weights"], [-len(feature["blocks"])])
        shared["weights"] = [
            *np.pad(buckets.reshape(-1, 2), ((0, 0), (0, 1))).ravel().tolist(),
            *offsets.tolist(),
        ]
    return shared | by_rule[weighting["rule"]]

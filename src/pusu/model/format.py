"""The model file: safetensors, holding data only. docs/model-file.md describes it."""

import hashlib
import json
import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from pusu import limits
from pusu.errors import PusuError
from pusu.io.atomic import replacing
from pusu.model.counts import Counts
from pusu.model.features import Categories, Feature, features_of
from pusu.model.params import Estimate, Hyperparameters, Threshold, Weighting
from pusu.model.plan import Column, Plan, Side
from pusu.model.scorer import Scorer
from pusu.runtime.arrays import lengths_to_indptr
from pusu.runtime.strings import Strings
from pusu.schema.categories import CategoryNormalizer
from pusu.statistics.moments import Moments
from pusu.statistics.sparse_counts import CooCounts, SparseCounts
from pusu.statistics.vocabulary import Vocabulary

FORMAT = 1
_MOMENTS = {"weight": "weight", "mean": "mean", "spread": "m2", "error": "error"}  # tensor → field, in order

Parts = tuple[Plan, Counts, Hyperparameters]


def _compact(values: np.ndarray) -> np.ndarray:
    """Numbers that are not negative, in the smallest type that holds them exactly."""
    small = values.astype(np.min_scalar_type(int(min(values.max(initial=0), 2**32 - 1))))
    return small if np.array_equal(small, values) else values


def _checksum(tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.str} {list(tensor.shape)}\n".encode())
        digest.update(tensor.data)
    return digest.hexdigest()


def _only_counted(plan: Plan, features: list[Feature], counts: Counts) -> Plan:
    """The plan without the spellings of values and labels that the counts no longer hold."""
    held: dict[str, set[str]] = {}
    for feature in features:
        if isinstance(feature, Categories) and (vocabulary := counts.tallies[feature.name].vocabulary):
            for group, key in map(vocabulary.__getitem__, range(vocabulary.size)):
                held.setdefault(feature.columns[group].name, set()).add(key.decode(errors="replace"))

    def cut(spelling: CategoryNormalizer, keys: Any) -> CategoryNormalizer:
        return replace(spelling, shown={key: text for key, text in spelling.shown.items() if key in keys})

    columns = tuple(
        replace(column, spelling=cut(column.spelling, held.get(column.name, ()))) for column in plan.columns
    )
    return replace(plan, columns=columns, labels=cut(plan.labels, counts.classes))


def to_bytes(plan: Plan, counts: Counts, settings: Hyperparameters) -> bytes:
    header = {
        "plan": asdict(_only_counted(plan, features_of(plan), counts)),
        "settings": asdict(settings),
        "classes": list(counts.classes.items()),
        "pruned": counts.pruned,
    }
    tensors = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "rows": counts.rows,
        "weights": counts.weights,
    }
    tensors |= {f"gaussian/{name}": getattr(counts.moments, field) for name, field in _MOMENTS.items()}
    for name, tally in counts.tallies.items():
        order = np.arange(len(tally.groups)) if tally.vocabulary is None else tally.vocabulary.order()
        terms, classes, amounts = tally.entries(order)
        by_class = np.argsort(terms * np.int64(len(counts.classes)) + classes, kind="stable")
        own = {"rows": tally.rows, "entries": np.bincount(terms, minlength=len(order))}
        own |= {"classes": classes[by_class], "counts": amounts[by_class]}
        if tally.vocabulary:
            vocabulary = tally.vocabulary.select(order, len(order))
            own |= {
                "text": vocabulary.text[: vocabulary.offsets[-1]],
                "lengths": np.diff(vocabulary.offsets),
                "groups": vocabulary.groups,
            }
        tensors |= {f"{name}/{part}": _compact(values) for part, values in own.items()}
    # safetensors scrambles arrays that are not contiguous, and orders several metadata keys at random.
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    return safetensors.numpy.save(tensors, {"pusu": f"{FORMAT} {_checksum(tensors)}"})


def from_bytes(data: bytes, name: object = "The model") -> Parts:
    if b'"__metadata__":{"pusu"' not in data[:40]:
        raise PusuError(f"{name} is not a pusu model, or is damaged. Make one with `pusu train`.")
    try:
        version, checksum = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"][
            "pusu"
        ].split()
        if int(version) <= FORMAT:
            tensors = safetensors.numpy.load(data)
            _require(int(version) == FORMAT and checksum == _checksum(tensors), "its checksum is wrong")
            return _parts(tensors)
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise PusuError(f"{name} is damaged ({error}). Restore it from a copy, or train it again.") from error
    raise PusuError(f"{name} has model format {version}, and this pusu reads up to {FORMAT}. Upgrade pusu.")


def _require(condition: object, fault: str = "its arrays do not fit together") -> None:
    if not condition:
        raise ValueError(fault)


def _parts(tensors: dict[str, np.ndarray]) -> Parts:
    header = json.loads(tensors["header"].tobytes())
    plan, settings = _plan(**header["plan"]), _settings(**header["settings"])
    classes, features = dict(header["classes"]), features_of(plan)
    moments = [tensors[f"gaussian/{name}"].astype(np.float64) for name in _MOMENTS]
    rows, weights = tensors["rows"].astype(np.int64), tensors["weights"].astype(np.float64)
    _require(0 < len(classes) <= limits.CLASSES and rows.shape == weights.shape == (len(classes),))
    _require(all(part.shape == (len(classes), len(plan.of_kind("gaussian"))) for part in moments))
    _require(all(np.isfinite(tensor).all() for tensor in tensors.values() if tensor.dtype.kind == "f"))
    tallies = {feature.name: _tally(feature, len(classes), tensors) for feature in features}
    counts = Counts(classes, rows, weights, Moments(*moments), tallies, bool(header["pruned"]))
    Scorer(plan, features, counts, settings)  # fails if the settings do not fit the plan
    return plan, counts, settings


def _tally(feature: Feature, width: int, tensors: dict[str, np.ndarray]) -> SparseCounts:
    """The kernels check no bounds, so every index is checked here."""

    def part(name: str, kind: type, below: float = np.inf) -> np.ndarray:
        values = tensors[f"{feature.name}/{name}"]
        _require(values.ndim == 1 and values.min(initial=0) >= 0 and values.max(initial=0) < below)
        return values.astype(kind, copy=False)

    known = feature.fixed
    if known is None:
        text, lengths, groups = (
            part("text", np.uint8),
            part("lengths", np.int32, 2**31),
            part("groups", np.int32, len(feature.groups)),
        )
        _require(len(lengths) == len(groups) and lengths.sum(dtype=np.int64) == len(text))
        vocabulary = Vocabulary(Strings(text, lengths_to_indptr(lengths)), groups, len(groups))
    lengths, rows = part("entries", np.int64, width + 1), part("rows", np.float64)
    classes, counts = part("classes", np.int32, width), part("counts", np.float64)
    _require(len(lengths) == (vocabulary if known is None else known).size and len(rows) == width)
    _require(lengths.sum() == len(classes) == len(counts))
    entries = CooCounts(np.repeat(np.arange(len(lengths), dtype=np.int32), lengths), classes, counts)
    return SparseCounts.of(vocabulary if known is None else known, len(feature.groups), rows.copy(), entries)


def _plan(columns: list[Any], labels: Any, layout: list[str], grids: list[Any], **rest: Any) -> Plan:
    return Plan(
        tuple(
            Column(
                **column
                | {"spelling": CategoryNormalizer(**column["spelling"]), "blocks": tuple(column["blocks"])}
            )
            for column in columns
        ),
        labels=CategoryNormalizer(**labels),
        layout=tuple(layout),
        grids=tuple(
            tuple(
                Side(side["column"], tuple(side["edges"]), tuple(side["levels"]), side["blur"])
                for side in grid
            )
            for grid in grids
        ),
        **rest,
    )


def _settings(weightings: dict[str, Any], threshold: Any, estimate: Any, **rest: Any) -> Hyperparameters:
    return Hyperparameters(
        weightings={name: Weighting(**weighting) for name, weighting in weightings.items()},
        threshold=threshold and Threshold(**threshold),
        estimate=estimate and Estimate(**estimate),
        **rest,
    )


def write_model(path: str | os.PathLike[str], plan: Plan, counts: Counts, settings: Hyperparameters) -> None:
    data = to_bytes(plan, counts, settings)
    if len(data) > limits.MODEL_FILE_BYTES:
        raise PusuError(
            f"The model is over the limit of {limits.MODEL_FILE_BYTES >> 30} GiB. Train with --max-words."
        )
    with replacing(path) as draft:
        draft.write_bytes(data)


def read_model(path: str | os.PathLike[str]) -> Parts:
    try:
        if os.stat(path).st_size > limits.MODEL_FILE_BYTES:
            raise PusuError(
                f"{path} is over the limit of {limits.MODEL_FILE_BYTES >> 30} GiB for a model file."
            )
        if not os.path.isfile(path):
            raise PusuError(f"{path} is not a model file. Give the file that `pusu train` wrote.")
        data = Path(path).read_bytes()
    except OSError as error:
        raise PusuError(
            f"Cannot read the model {path}: {error.strerror}. Make one with `pusu train`."
        ) from error
    return from_bytes(data, path)

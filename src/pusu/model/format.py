"""The model file: safetensors, holding data only. docs/model-file.md describes it."""

import hashlib
import json
import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, BinaryIO, NamedTuple

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from msgspec.structs import replace

from pusu import limits
from pusu.errors import PusuError
from pusu.io.atomic import FileKind, replacing
from pusu.io.privacy import Privacy
from pusu.model.counts import Counts
from pusu.model.params import Hyperparameters
from pusu.model.plan import Plan
from pusu.model.record import Record
from pusu.model.scorer import Scorer
from pusu.schema.categories import CategoryNormalizer
from pusu.schema.columns import Label
from pusu.statistics.base import Tensors, require
from pusu.wording import by_interface, option
lazy from pusu.model.migration import migrate

FORMAT = 2
_MAKER = by_interface("`pusu train`", "`Model.save`")
_SIGNATURE = b'{"__metadata__":{"pusu"'
_RECORD = "record"
_LENGTH_BYTES = 8  # a safetensors file starts with the length of its JSON


class Header(msgspec.Struct, forbid_unknown_fields=True):
    """All that is not an array. A change to any struct that this reaches is a change of format."""

    plan: Plan
    hyperparameters: Hyperparameters
    classes: Annotated[list[tuple[str, Label]], msgspec.Meta(max_length=limits.CLASSES)]
    pruned: bool


class Parts(NamedTuple):
    plan: Plan
    counts: Counts
    params: Hyperparameters


def _begins_as_model(file: BinaryIO) -> bool:
    """True also of a model that is damaged further on, or cut short inside its signature."""
    signature = file.read(_LENGTH_BYTES + len(_SIGNATURE))[_LENGTH_BYTES:]
    return bool(signature) and _SIGNATURE.startswith(signature)


MODEL_FILE = FileKind("a pusu model", _begins_as_model)


def write_model(path: str | os.PathLike[str], parts: Parts, privacy: Privacy) -> None:
    data = to_bytes(parts)
    if len(data) > limits.MODEL_FILE_BYTES:
        raise PusuError(
            f"The model is over the limit of {limits.MODEL_FILE_BYTES >> 30} GiB. "
            f"Train with {option('max_words')}."
        )
    with replacing(path, MODEL_FILE, privacy) as draft:
        draft.write_bytes(data)


def read_model(path: str | os.PathLike[str]) -> Parts:
    try:
        if os.stat(path).st_size > limits.MODEL_FILE_BYTES:
            raise PusuError(
                f"{path} is over the limit of {limits.MODEL_FILE_BYTES >> 30} GiB for a model file."
            )
        if not os.path.isfile(path):
            raise PusuError(f"{path} is not a model file. Give the file that {_MAKER} wrote.")
        data = Path(path).read_bytes()
    except OSError as error:
        raise PusuError(f"Cannot read the model {path}: {error.strerror}. Make one with {_MAKER}.") from error
    return from_bytes(data, path)


def to_bytes(parts: Parts) -> bytes:
    plan, counts, params = parts
    header = Header(
        _without_stale_spellings(plan, counts), params, list(counts.classes.items()), counts.pruned
    )
    # The standard library writes the JSON, since a cell may hold half of a surrogate pair, which UTF-8
    # cannot.
    text = json.dumps(msgspec.to_builtins(header), separators=(",", ":"))
    tensors = {
        "header": np.frombuffer(text.encode(), np.uint8),
        "rows": counts.rows,
        "weights": counts.weights,
    }
    for place, statistics in enumerate(counts.statistics):
        tensors |= {f"{place}/{name}": tensor for name, tensor in statistics.to_tensors().items()}
    if counts.record:
        tensors |= {f"{_RECORD}/{name}": tensor for name, tensor in counts.record.to_tensors().items()}
    # safetensors scrambles arrays that are not contiguous, and orders several metadata keys at random.
    tensors = {name: np.ascontiguousarray(tensor) for name, tensor in tensors.items()}
    return safetensors.numpy.save(tensors, {"pusu": f"{FORMAT} {checksum(tensors)}"})


def from_bytes(data: bytes, name: object = "The model") -> Parts:
    if not data.startswith(_SIGNATURE, _LENGTH_BYTES):
        raise PusuError(f"{name} is not a pusu model, or is damaged. Make one with {_MAKER}.")
    try:
        index = json.loads(
            data[_LENGTH_BYTES : _LENGTH_BYTES + int.from_bytes(data[:_LENGTH_BYTES], "little")]
        )
        version, recorded = index["__metadata__"]["pusu"].split()
        if int(version) <= FORMAT:
            tensors = safetensors.numpy.load(data)
            if recorded != checksum(tensors):
                raise ValueError("its checksum is wrong")
            return _parts(int(version), tensors)
    except (safetensors.SafetensorError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise PusuError(f"{name} is damaged ({error}). Restore it from a copy, or train it again.") from error
    raise PusuError(f"{name} has model format {version}, and this pusu reads up to {FORMAT}. Upgrade pusu.")


def checksum(tensors: Tensors) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype.str} {list(tensor.shape)}\n".encode())
        digest.update(tensor.data)
    return digest.hexdigest()


def _parts(version: int, tensors: Tensors) -> Parts:
    fields = json.loads(tensors["header"].tobytes())
    if version != FORMAT:
        fields, tensors = migrate(version, fields, tensors)
    header = msgspec.convert(fields, Header)
    plan, classes = header.plan, dict(header.classes)
    rows, weights = tensors["rows"].astype(np.int64), tensors["weights"].astype(np.float64)
    require(all(np.isfinite(tensor).all() for tensor in tensors.values() if tensor.dtype.kind == "f"))
    require(rows.shape == weights.shape == (len(classes),) and (rows > 0).all() and (weights > 0).all())
    if not classes:
        require(not plan.features)
        return Parts(plan, Counts.empty(), header.hyperparameters)
    statistics = []
    for place, feature in enumerate(plan.features):
        if any(plan.by_name[name].reads not in feature.reads for name in feature.columns):
            raise ValueError("its features do not fit its columns")
        statistics.append(feature.load(_under(f"{place}/", tensors), len(classes)))
    recorded = _under(f"{_RECORD}/", tensors)
    record = Record.from_tensors(recorded, int(rows.sum())) if recorded else None
    counts = Counts(classes, rows, weights, statistics, header.pruned, record=record)
    parts = Parts(plan, counts, header.hyperparameters)
    Scorer(*parts)  # fails if the hyperparameters do not fit the plan
    return parts


def _under(prefix: str, tensors: Tensors) -> Tensors:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def _without_stale_spellings(plan: Plan, counts: Counts) -> Plan:
    """What was unlearned must leave the file, and the plan knows how each value and label was spelt."""
    held: dict[str, set[str]] = {}
    for feature, statistics in zip(plan.features, counts.statistics, strict=True):
        for name, keys in feature.held_values(statistics).items():
            held.setdefault(name, set()).update(keys)

    def cut(normalizer: CategoryNormalizer, keys: Collection[str]) -> CategoryNormalizer:
        return replace(normalizer, shown={key: text for key, text in normalizer.shown.items() if key in keys})

    columns = [
        replace(column, normalizer=cut(column.normalizer, held.get(column.name, ())))
        for column in plan.columns
    ]
    return replace(plan, columns=tuple(columns), labels=cut(plan.labels, counts.classes))

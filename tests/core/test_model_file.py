import json
import random
from pathlib import Path

import msgspec
import numpy as np
import pytest
import safetensors.numpy

import pusu
from pusu import limits
from pusu.model import format as file


@pytest.fixture(scope="module")
def trained(customers):
    return pusu.train(customers(100), "label")


@pytest.fixture(scope="module")
def binned(customers):
    """With enough rows that its numbers are not taken for normal."""
    return pusu.train(customers(1000), "label", simple=True)


@pytest.fixture
def saved(trained, tmp_path):
    trained.save(tmp_path / "model.pusu")
    return tmp_path / "model.pusu"


def test_any_damage_is_refused(saved):
    data, seeded = saved.read_bytes(), random.Random(0)
    flips = [seeded.randrange(len(data)) for _ in range(200)] + list(range(0, 200, 3))
    for damaged in [
        b"",
        b"a,b\n1,2\n",
        data[:100],
        data[:-1],
        data + b"x",
        *(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :] for at in flips),
    ]:
        saved.write_bytes(damaged)
        with pytest.raises(pusu.PusuError, match=r"damaged|Upgrade"):
            pusu.load(saved)


def test_a_newer_format_is_refused(saved):
    saved.write_bytes(saved.read_bytes().replace(b'"pusu":"2 ', b'"pusu":"3 '))
    with pytest.raises(pusu.PusuError, match=r"format 3.*Upgrade pusu"):
        pusu.load(saved)


@pytest.mark.parametrize("part", ["classes", "entries", "groups", "lengths"])
def test_indices_are_checked_even_under_a_right_checksum(saved, part):
    tensors = safetensors.numpy.load_file(saved)
    tensors[max(name for name in tensors if name.endswith(f"/{part}"))][0] = 200
    saved.write_bytes(safetensors.numpy.save(tensors, {"pusu": f"2 {file.checksum(tensors)}"}))
    with pytest.raises(pusu.PusuError, match="do not fit"):
        pusu.load(saved)


def test_an_oversized_file_is_refused_unread(saved):
    with saved.open("r+b") as model:
        model.truncate(limits.MODEL_FILE_BYTES + 1)
    with pytest.raises(pusu.PusuError, match="over the limit"):
        pusu.load(saved)


@pytest.mark.large
def test_the_file_does_not_give_away_the_order_of_the_rows(customers, tmp_path):
    table = customers(6000)
    model = pusu.train(table["note"], table["label"])
    for name, step in (("forward", 1), ("backward", -1)):
        pusu.train(table["note"][::step], table["label"][::step], like=model).save(tmp_path / name)
    assert (tmp_path / "forward").read_bytes() == (tmp_path / "backward").read_bytes()


def structs_under(kind, found):
    """Every struct that a type reaches."""
    if isinstance(kind, msgspec.inspect.StructType):
        found[kind.cls] = kind
    inner = [field.type for field in getattr(kind, "fields", ())] + list(getattr(kind, "types", ()))
    inner += [getattr(kind, name) for name in ("item_type", "value_type", "type") if hasattr(kind, name)]
    for own in inner:
        structs_under(own, found)
    return found


def test_every_field_of_the_header_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text("utf-8")
    structs = structs_under(msgspec.inspect.type_info(file.Header), {}).values()
    assert len(structs) > 15
    for struct in structs:
        for name in [field.encode_name for field in struct.fields] + ([struct.tag] if struct.tag else []):
            assert f"`{name}`" in page, f"{struct.cls.__name__}: {name}"


def binned_table(header):
    [feature] = [own for own in header["plan"]["features"] if own["type"] == "binned"]
    return next(axis for axes in feature["interactions"] for axis in axes if axis["type"] == "bins")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda header: header.update(surprise=1),
        lambda header: header["classes"].pop(),
        lambda header: header["plan"]["features"][0].update(type="jungle"),
        lambda header: header["plan"]["features"][0]["columns"].__setitem__(0, "note"),
        lambda header: header["plan"]["features"].pop(),
        lambda header: binned_table(header)["edges"].reverse(),
        lambda header: binned_table(header)["edges"].pop(),
        lambda header: binned_table(header)["edges"].append(float("nan")),
        lambda header: binned_table(header).update(column="plan"),
        lambda header: header["hyperparameters"].update(smoothing=-1),
        lambda header: header["hyperparameters"].update(prior="tokenz"),
        lambda header: header["hyperparameters"]["bias"].update(left=float("nan")),
        lambda header: header["hyperparameters"]["features"].reverse(),
        lambda header: header["hyperparameters"]["features"][0]["weights"].pop(),
        lambda header: header["hyperparameters"]["features"][-1]["weights"].pop(),
    ],
)
def test_the_header_is_checked_even_under_a_right_checksum(binned, tmp_path, spoil):
    binned.save(saved := tmp_path / "model.pusu")
    tensors = safetensors.numpy.load_file(saved)
    spoil(header := json.loads(tensors["header"].tobytes()))
    tensors["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    saved.write_bytes(safetensors.numpy.save(tensors, {"pusu": f"2 {file.checksum(tensors)}"}))
    with pytest.raises(pusu.PusuError, match="is damaged"):
        pusu.load(saved)


def test_a_released_model_merges_with_a_new_one():
    released = pusu.load(Path(__file__).parent / "released" / "format-1-plain.pusu")
    rows = json.loads((Path(__file__).parent / "released" / "format-1-plain.json").read_text("utf-8"))["rows"]
    labels = released.predict(rows).tolist()
    merged = released + pusu.train(rows, labels, like=released)
    assert merged.predict_proba(rows) == pytest.approx(released.learn(rows, labels).predict_proba(rows))

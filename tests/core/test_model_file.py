import random

import pytest
import safetensors.numpy

import pusu
from pusu import limits
from pusu.model import format as file


@pytest.fixture
def saved(customers, tmp_path):
    pusu.train(customers(100), "label").save(tmp_path / "model.pusu")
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
    saved.write_bytes(saved.read_bytes().replace(b'"pusu":"1 ', b'"pusu":"2 '))
    with pytest.raises(pusu.PusuError, match=r"format 2.*Upgrade pusu"):
        pusu.load(saved)


@pytest.mark.parametrize("part", ["classes", "entries", "groups", "lengths"])
def test_indices_are_checked_even_under_a_right_checksum(saved, part):
    tensors = safetensors.numpy.load_file(saved)
    tensors[f"text 1/{part}"][0] = 200
    saved.write_bytes(safetensors.numpy.save(tensors, {"pusu": f"1 {file._checksum(tensors)}"}))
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

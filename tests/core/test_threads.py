"""Reading ahead keeps the order, stays within its budget, and stops when it is abandoned."""

import threading
import time

import pytest

from pusu.runtime.threads import read_ahead


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("PUSU_THREADS", "2")


def counted(fetched, stop=100):
    for number in range(1, stop + 1):
        fetched.append(number)
        yield number


@pytest.mark.parametrize("stop", [0, 1, 2, 100])
def test_every_item_comes_in_order(stop):
    assert list(read_ahead(counted([], stop), lambda _: 0)) == list(range(1, stop + 1))


def test_the_first_item_alone_costs_no_more():
    next(read_ahead(counted(fetched := []), lambda _: 1))
    assert fetched == [1]


@pytest.mark.parametrize(("size", "most"), [(2**30, 1), (2**24, 4), (1, 16)])
def test_few_large_items_wait_even_after_small_ones(size, most):
    for item in read_ahead(counted(fetched := []), lambda item: size if item > 3 else 1):
        time.sleep(0.001)
        assert len(fetched) <= max(item, 3) + most
    assert item == 100


def test_an_error_comes_after_the_items_before_it():
    def items():
        yield from (1, 2, 3)
        raise ValueError("damaged")

    seen = []
    with pytest.raises(ValueError, match="damaged"):
        seen.extend(read_ahead(items(), lambda _: 1))
    assert seen == [1, 2, 3]


def test_an_abandoned_reader_leaves_no_thread():
    before = set(threading.enumerate())
    items = read_ahead(counted([]), lambda _: 1)
    next(items), next(items)
    items.close()
    assert set(threading.enumerate()) <= before

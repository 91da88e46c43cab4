"""A real Dask scheduler, with two worker processes on this machine."""

import os
import signal

import dask.dataframe as dd
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import pusu

PARTS = 6


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def frame(customers):
    return pd.DataFrame(customers(3000)).sort_values("label", ignore_index=True)


def assert_same(one, other, frame):
    assert one.rows == other.rows
    assert one.predict_proba(frame) == pytest.approx(other.predict_proba(frame), abs=1e-9)
    assert one.evaluate(frame).learned == other.evaluate(frame).learned == one.rows


@pytest.mark.parametrize("mode", [[], ["--plain"]])
def test_workers_read_their_own_files(client, command, frame, tmp_path, mode):
    for part in range(PARTS):
        frame[part * 500 : part * 500 + 500].iloc[:, :: (-1) ** part].to_parquet(
            tmp_path / f"part-{part}.parquet"
        )
    command(
        "train",
        "part-*.parquet",
        "--target",
        "label",
        "--cluster",
        client.scheduler.address,
        "-o",
        "model",
        *mode,
    )
    model = pusu.load(tmp_path / "model")
    assert_same(model, pusu.train(frame, like=model), frame)
    assert model.estimate.accuracy > 0.7


def test_a_dask_dataframe_trains_predicts_and_evaluates(client, frame):
    parts = dd.from_pandas(frame, PARTS)
    model = pusu.train(parts, "label")
    assert_same(model, pusu.train(frame, like=model), frame)
    assert model.predict(parts).compute().tolist() == model.predict(frame).tolist()
    assert model.predict_proba(parts).compute().to_numpy() == pytest.approx(model.predict_proba(frame))
    assert model.evaluate(parts).log_loss == pytest.approx(model.evaluate(frame).log_loss)


def test_trees_and_covariance_count_on_workers_as_in_one_pass(client, entangled):
    frame = pd.DataFrame(entangled(900)).sort_values("label", ignore_index=True)
    model = pusu.train(dd.from_pandas(frame, PARTS), "label")
    assert list(model.inspect()["joint"]) == ["covariance", "trees"]
    assert_same(model, pusu.train(frame, like=model), frame)


def test_a_strange_row_on_a_worker_is_named(client, frame):
    model, strange = pusu.train(frame, "label", plain=True), frame[:40].copy()
    strange.loc[strange.index[25], "age"] = -7
    with pytest.raises(pusu.PusuError, match="Row 6: the model has not learned this row"):
        model.unlearn(dd.from_pandas(strange, 2))
    assert model.unlearn(dd.from_pandas(frame[:40], 2)).rows == len(frame) - 40


def test_a_bad_cell_on_a_worker_is_located(client, frame, tmp_path):
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.assign(age=["old", *frame["age"][1:]]).to_csv(tmp_path / "b.csv", index=False)
    with pytest.raises(pusu.PusuError, match=r"b.csv, line 2: column 'age' has 'old'"):
        pusu.train(tmp_path / "*.csv", "label", cluster=client)


def test_a_worker_killed_midway_loses_nothing(client, frame, tmp_path):
    def die_once(part):
        if len(part) and part.index[0] == 1500 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    local = pusu.train(frame, "label")
    assert_same(
        pusu.train(dd.from_pandas(frame, PARTS).map_partitions(die_once, meta=frame[:0]), like=local),
        local,
        frame,
    )
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize("pattern", ["", "*/*.csv"])
def test_workers_read_a_partitioned_folder(client, frame, tmp_path, pattern):
    for plan, rows in frame.groupby("plan"):
        for folder in (tmp_path / f"plan={plan}", tmp_path / "_temporary" / f"plan={plan}"):
            folder.mkdir(parents=True)
            (folder / "part-00000.csv").touch()
            (folder / "_committed_1").write_text('{"added": []}')
            rows.drop(columns="plan").to_csv(folder / "part-00001.csv", index=False)
    model = pusu.train(tmp_path / pattern, "label", plain=True, cluster=client)
    assert_same(model, pusu.train(frame, "label", plain=True), frame)

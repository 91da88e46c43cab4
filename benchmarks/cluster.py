"""Counting on one Dask worker and on two, each with one thread, and the bytes that a part's counts take.

python benchmarks/cluster.py DATA
"""

import os
import pickle
import sys
import tempfile
from pathlib import Path

import pandas as pd
import psutil
from distributed import Client, LocalCluster
from timing import duration, seconds

import pusu

PARTS = 8


def measure(source, copies, plain, folder):
    part = pd.concat([pd.read_parquet(source)] * copies)
    for number in range(PARTS):
        part.to_parquet(folder / f"part-{number}.parquet")
    model, times = pusu.train(part, "label", plain=plain), []
    for workers in (1, 2):
        options = {
            "host": "127.0.0.1",
            "dashboard_address": None,
            "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
        }
        with (
            LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
            Client(cluster) as client,
        ):
            before = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
            runs = [
                seconds(lambda: pusu.train(folder / "*.parquet", like=model, cluster=client))
                for _ in range(3)
            ]
            times.append(min(runs))
            sent = (psutil.net_io_counters(pernic=True)["lo"].bytes_sent - before) / len(runs)
    name = f"{source.name.split('.')[0]}, {'plain' if plain else 'tuned'}"
    sizes = f"{len(pickle.dumps(model.counts)) / 1e6:.2f} MB | {sent / 1e6:.2f} MB"
    print(
        f"| {name} | {PARTS * len(part):,} | {duration(times[0])} | {duration(times[1])} | "
        f"{times[0] / times[1]:.1f}× | {sizes} |"
    )


if __name__ == "__main__":
    os.environ["PUSU_THREADS"] = "1"
    print(
        "| data | rows | one worker | two | gain | one part's counts | all bytes sent, with two "
        "|\n|---|--:|--:|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(sys.argv[1], "tables/adult.parquet"), 20, False, Path(scratch))
        measure(Path(sys.argv[1], "text/imdb.train.parquet"), 2, True, Path(scratch))

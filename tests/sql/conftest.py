"""The three real engines, behind one interface."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import psycopg
import pyarrow as pa
import pytest

from pusu.export.sql import to_sql

TYPES = {"double": "DOUBLE PRECISION", "float": "REAL", "bool": "BOOLEAN"}


def name_of(name):
    return '"' + name.replace('"', '""') + '"'


class Engine:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def run(self, query):
        cursor = self.connection.execute(query)
        return (
            ([column[0] for column in cursor.description], cursor.fetchall()) if cursor.description else None
        )

    def load(self, data, name="cases"):
        table = pa.table(data)
        kinds = [
            "BIGINT" if pa.types.is_integer(kind) else TYPES.get(str(kind), "TEXT")
            for kind in table.schema.types
        ]
        columns = (
            f"{name_of(column)} {kind}" for column, kind in zip(table.column_names, kinds, strict=True)
        )
        self.run(f"DROP TABLE IF EXISTS {name}")
        self.run(f"CREATE TABLE {name} ({', '.join(columns)})")
        rows = zip(*table.to_pydict().values(), strict=True)
        if self.dialect == "duckdb":
            self.connection.register("incoming", table)
            self.run(f"INSERT INTO {name} SELECT * FROM incoming")
        elif self.dialect == "sqlite":
            self.connection.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(kinds))})", rows)
        else:
            with self.connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)

    def score(self, model, table="cases"):
        """The names of all columns, the verdicts, and the probabilities with NaN for NULL."""
        names, rows = self.run(to_sql(model.scorer, self.dialect, table))
        width = len(model.classes)
        return names, [row[-width - 1] for row in rows], np.array([row[-width:] for row in rows], float)

    def agrees(self, model, data):
        self.load(data)
        names, verdicts, probabilities = self.score(model)
        assert names == [
            *pa.table(data).column_names,
            "predicted",
            *(f"p_{label}" for label in model.classes),
        ]
        np.testing.assert_allclose(probabilities, model.predict_proba(data), rtol=0, atol=1e-9)
        assert verdicts == model.predict(data).tolist()


@pytest.fixture(scope="session")
def postgres_socket():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    initdb = next(filter(None, found), None)
    if initdb is None:
        (pytest.fail if "CI" in os.environ else pytest.skip)("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None
    # Pytest's own folders are closed to other users, and too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="pusu-pg-") as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [Path(initdb).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "pusu", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        options = f"-k {folder} -p 5432 -c listen_addresses='' -c fsync=off"
        call("pg_ctl", "-l", f"{folder}/log", "-o", options, "-w", "start")
        try:
            yield folder
        finally:
            call("pg_ctl", "-m", "immediate", "-w", "stop")


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def engine(request):
    if request.param == "postgres":
        # Nothing is committed, so each test starts with an empty database.
        socket = request.getfixturevalue("postgres_socket")
        connection = psycopg.connect(host=socket, port=5432, user="pusu", dbname="postgres")
    else:
        connection = {"sqlite": sqlite3, "duckdb": duckdb}[request.param].connect(":memory:")
    with closing(connection):
        yield Engine(request.param, connection)

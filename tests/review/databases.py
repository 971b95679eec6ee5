"""The three engines, behind one interface. PostgreSQL is a private server in a temporary folder."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import tempfile
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa

#: The folder of `initdb` and `pg_ctl`, which `make postgres` finds.
POSTGRES = os.environ.get("FERROFIT_POSTGRES")
_POSTGRES_TYPES = {
    pa.bool_(): "boolean",
    pa.int16(): "smallint",
    pa.int64(): "bigint",
    pa.float32(): "real",
    pa.float64(): "float8",
    pa.date32(): "date",
    pa.time64("us"): "time",
}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def postgres_type(kind):
    if pa.types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    return "interval" if pa.types.is_duration(kind) else _POSTGRES_TYPES.get(kind, "text")


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, frame, name="cases"):
        """Store a frame in the nearest types that the engine has, after a column "id"."""
        table = pa.Table.from_pandas(frame, preserve_index=False)
        table = table.add_column(0, "id", pa.array(range(len(frame))))
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(name)}")
        if self.dialect == "duckdb":
            self.connection.from_arrow(table).create("loading")
            self.connection.execute(f"ALTER TABLE loading RENAME TO {quoted(name)}")
            return
        rows = zip(*(column.to_pylist() for column in table.columns), strict=True)
        if self.dialect == "sqlite":
            self.connection.execute(
                f"CREATE TABLE {quoted(name)} ({', '.join(map(quoted, table.column_names))})"
            )
            plain = ([x if isinstance(x, int | float | None) else str(x) for x in r] for r in rows)
            marks = ", ".join("?" * table.num_columns)
            self.connection.executemany(f"INSERT INTO {quoted(name)} VALUES ({marks})", plain)
            return
        columns = (f"{quoted(own.name)} {postgres_type(own.type)}" for own in table.schema)
        self.connection.execute(f"CREATE TABLE {quoted(name)} ({', '.join(columns)})")
        with self.connection.cursor().copy(f"COPY {quoted(name)} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        self.connection.execute(f"ANALYZE {quoted(name)}")

    def run(self, query):
        """The answer as a frame, in the order of its "id", which is left out."""
        cursor = self.connection.execute(query)
        names = [column[0] for column in cursor.description]
        if self.dialect == "duckdb":
            frame = cursor.df()
        else:
            frame = pd.DataFrame(cursor.fetchall(), columns=names)
        return frame.set_index("id").sort_index()


@contextlib.contextmanager
def connect(dialect):
    if dialect == "postgresql":
        import psycopg

        with _server() as folder:
            options = {"host": folder, "port": 5432, "user": "tester", "dbname": "postgres"}
            with psycopg.connect(**options, autocommit=True) as connection:
                yield Database(dialect, connection)
    else:
        engine = sqlite3 if dialect == "sqlite" else duckdb
        with contextlib.closing(engine.connect(":memory:")) as connection:
            yield Database(dialect, connection)


@contextlib.contextmanager
def _server():
    """It listens only on a socket in the folder that this yields."""
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(POSTGRES, program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        settings = f"-h '' -k {folder} -p 5432 -F -c TimeZone=Asia/Tokyo"
        run("pg_ctl", "-w", "-l", f"{folder}/log", "-o", settings, "start")
        try:
            yield folder
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")

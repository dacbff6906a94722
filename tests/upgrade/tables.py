"""An installation's tables as they are stored, read without any of the product's code."""

import sqlite3
from contextlib import closing

import psycopg


def read_tables(processes):
    """{table: [{column: value}]}"""
    url = processes.environment.get("DATABASE_URL", "")
    if url.startswith("postgres"):
        connection = psycopg.connect(url, options="-c stadttor.city=*")
        names = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    else:
        connection = sqlite3.connect(url.removeprefix("sqlite:///") or processes.folder / "data" / "stadttor.sqlite3")
        names = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    with closing(connection):
        return {table: _rows(connection, table) for (table,) in connection.execute(names).fetchall()}


def _rows(connection, table):
    cursor = connection.execute(f'SELECT * FROM "{table}"')
    columns = [column[0] for column in cursor.description]
    return [dict(zip(columns, row, strict=True)) for row in cursor]

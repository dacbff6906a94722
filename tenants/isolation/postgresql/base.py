"""Django's PostgreSQL backend, made subject to row-level security whichever role the operator connects as."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import psycopg
from django.core.exceptions import ImproperlyConfigured
from django.db.backends.base.base import NO_DB_ALIAS
from django.db.backends.postgresql import base
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.sql import SQL, Composable, Identifier

from tenants.context import visible

# A role that bypasses policies steps down to the ordinary owner of the tables. On a new database that is
# the built-in pg_database_owner, so no role has to be created and a dump restores into any cluster.
_ROLE_TO_ASSUME = """
    SELECT coalesce(
        (SELECT rolname FROM pg_class JOIN pg_roles ON pg_roles.oid = relowner
         WHERE pg_class.oid = to_regclass('django_migrations') AND NOT (rolsuper OR rolbypassrls)),
        'pg_database_owner')
    FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolbypassrls)
"""


def _with_city(sql: str) -> str:
    return f"SET LOCAL stadttor.city = '{visible.get() or ''}'; {sql}"


class CityCursor(base.Cursor, psycopg.ClientCursor[Any]):
    """Sends the city along with each statement.

    Statements sent together share a transaction, so `SET LOCAL` holds for exactly that long, costs no round
    trip, and leaves nothing behind on the connection.
    """

    def execute(self, query: Any, params: Any = None, **options: Any) -> Self:
        city, state = visible.get(), self.connection.pgconn.transaction_status
        if state == TransactionStatus.INERROR or (city is None and state == TransactionStatus.IDLE):
            return super().execute(query, params, **options)
        text = query.as_string(self) if isinstance(query, Composable) else query
        super().execute(_with_city(text), params, **options)
        while self.nextset():
            pass
        return self

    def executemany(self, query: Any, params_seq: Iterable[Any], **options: Any) -> None:
        for params in params_seq:
            self.execute(query, params)


class DatabaseWrapper(base.DatabaseWrapper):
    prepared_statements: set[str]

    def get_connection_params(self) -> dict[str, Any]:
        return {**super().get_connection_params(), "cursor_factory": CityCursor}

    def init_connection_state(self) -> None:
        super().init_connection_state()
        self.prepared_statements = set()
        self._values = Transformer(self.connection)
        if self.alias == NO_DB_ALIAS:  # only creates and drops test databases
            return
        self.connection.execute("SET jit = off")  # compiling takes longer than any query here
        if row := self.connection.execute(_ROLE_TO_ASSUME).fetchone():
            try:
                self.connection.execute(SQL("SET ROLE {}").format(Identifier(row[0])))
            except psycopg.errors.InsufficientPrivilege as error:
                self.connection.close()
                raise ImproperlyConfigured(
                    f"The database role bypasses row-level security and may not step down to {row[0]}. "
                    "Connect as the database's owner, or as a role without BYPASSRLS."
                ) from error

    def fetch_directly(self, sql: str, params: Mapping[str, Any]) -> list[Any]:
        """One call to libpq, outside any transaction. For a one-row look-up, a cursor costs more than the query."""
        pgconn = self.connection.pgconn
        dumper_for = self._values.get_dumper  # no casts: a prepared statement knows its parameters' types
        literals = {name: str(dumper_for(v, PyFormat.TEXT).quote(v), "utf-8") for name, v in params.items()}
        with self.wrap_database_errors:
            result = pgconn.exec_(_with_city(sql % literals).encode())
            if self.connection.closed:
                raise psycopg.OperationalError("The connection was lost.")
            if result.status != ExecStatus.TUPLES_OK:
                raise psycopg.errors.error_from_result(result)
        while notification := pgconn.notifies():  # as a cursor would, or a listener would miss them
            pgconn.notify_handler(notification)
        self._values.set_pgresult(result)
        return self._values.load_rows(0, result.ntuples, tuple)

    def is_usable(self) -> bool:
        """Spares the round trip: a server that has ended the connection has said so, and then closed it."""
        if self.connection is None:
            return False
        try:
            for _farewell_and_end in range(2):
                self.connection.pgconn.consume_input()
        except psycopg.OperationalError:
            return False
        return True

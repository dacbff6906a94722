"""Django's PostgreSQL backend, made subject to row-level security whichever role the operator connects as."""

from collections.abc import Iterable
from time import monotonic
from typing import Any, Self

import psycopg
from django.db.backends.base.base import NO_DB_ALIAS
from django.db.backends.postgresql import base
from django.utils.functional import cached_property
from psycopg.pq import TransactionStatus
from psycopg.sql import Composable

from tenants.context import NO_CITY, visible
from tenants.db import limits
from tenants.isolation.postgresql import servers, session
from tenants.isolation.postgresql.connection import BoundedConnection, OutageAwareErrors

_TAKES_STATEMENTS = (TransactionStatus.IDLE, TransactionStatus.INTRANS)


def _with_city(sql: str) -> str:
    return f"SET LOCAL stadttor.city = '{visible.get() or NO_CITY}'; {sql}"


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
        return super().execute(_with_city(text), params, **options).set_result(-1)

    def executemany(self, query: Any, params_seq: Iterable[Any], **options: Any) -> None:
        for params in params_seq:
            self.execute(query, params)


class DatabaseWrapper(base.DatabaseWrapper):
    prepared_statements: set[str]
    _sessions_are_private = False  # asked once per process, since behind a pooler it takes a second connection

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.limits = limits.ordinary()

    @cached_property
    def wrap_database_errors(self) -> OutageAwareErrors:
        return OutageAwareErrors(self)

    def get_connection_params(self) -> dict[str, Any]:
        return {**super().get_connection_params(), "cursor_factory": CityCursor}

    def get_new_connection(self, conn_params: dict[str, Any]) -> BoundedConnection:
        self.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        connection = servers.connect(conn_params)
        connection.silence_limit = limits.ordinary().silence
        return connection

    def init_connection_state(self) -> None:
        super().init_connection_state()
        self.prepared_statements = set()
        if self.alias == NO_DB_ALIAS:  # only creates and drops test databases
            return
        try:
            self._set_up_session()
        except BaseException:
            self.connection.close()  # or a later query would run in a session that is only half set up
            raise

    def _set_up_session(self) -> None:
        if not DatabaseWrapper._sessions_are_private:
            params = {**self.get_connection_params(), "autocommit": True}
            session.refuse_shared_sessions(self.connection, lambda: self.get_new_connection(params))
            DatabaseWrapper._sessions_are_private = True
        # Compiling takes longer than any query here. Keepalives let the server drop a machine that has vanished.
        self.connection.execute(f"SET jit = off; SET tcp_keepalives_idle = 60; SET stadttor.city = '{NO_CITY}'")
        self.set_limits(self.limits)
        session.wait_for_standby(self.connection)
        session.step_down(self.connection, self.introspection.django_table_names)

    def set_limits(self, new: "limits.Limits") -> None:
        """For the open connection and for those that replace it."""
        self.limits = new
        if self.connection is not None and self.connection.pgconn.transaction_status in _TAKES_STATEMENTS:
            with self.wrap_database_errors:
                self.connection.execute(session.settings_for(new))
            self.connection.silence_limit = new.silence

    def is_usable(self) -> bool:
        """Spares a busy connection the round trip: a server that has ended it has said so, and then closed it.

        One that has rested may have been dropped silently on the way, so it has to answer.
        """
        if self.connection is None:
            return False
        try:
            for _farewell_and_end in range(2):
                self.connection.pgconn.consume_input()
        except psycopg.OperationalError:
            return False
        moment = limits.ordinary().lock
        return self._is_alive(rest=moment, probe=moment / 2)

    def create_cursor(self, name: str | None = None) -> Any:
        """A connection also rests within a request, while its thread waits for one that waits for a silent server.

        Without this check, such threads would each wait out the whole limit, one after the other.
        """
        usual = limits.ordinary()
        may_probe = self.autocommit and self.limits.silence and not self.connection.closed
        if may_probe and not self._is_alive(rest=usual.statement, probe=usual.lock):
            self.connection.close()
            raise psycopg.OperationalError("the server did not answer a probe")
        return super().create_cursor(name)

    def _is_alive(self, *, rest: float, probe: float) -> bool:
        return bool(monotonic() - self.connection.heard_at < rest or self.connection.answers_within(probe))

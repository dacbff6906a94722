"""Setting up a new session: that it is the connection's own, its role, its limits, and its standby."""

from collections.abc import Callable, Iterable
from typing import Any

import psycopg
from django.core.exceptions import ImproperlyConfigured
from psycopg.sql import SQL, Identifier

from tenants.db.limits import Limits

Connection = psycopg.Connection[Any]

# A role that bypasses policies steps down to the ordinary owner of the tables. On a new database that is
# the built-in pg_database_owner, so no role has to be created and a dump restores into any cluster.
_ROLE_TO_ASSUME = """
    SELECT CASE WHEN NOT (owner.rolsuper OR owner.rolbypassrls) THEN owner.rolname ELSE 'pg_database_owner' END,
           owner.rolsuper OR owner.rolbypassrls
    FROM pg_roles me LEFT JOIN pg_roles owner
        ON owner.oid = (SELECT relowner FROM pg_class WHERE oid = to_regclass('django_migrations'))
    WHERE me.rolname = current_user AND (me.rolsuper OR me.rolbypassrls)
"""
# The database may hold tables that are not ours. Those of a product that is switched off are known by their policy.
_HAND_OVER = """
    SELECT format('ALTER TABLE %%s OWNER TO pg_database_owner', oid::regclass) FROM pg_class
    WHERE relkind = 'r' AND pg_table_is_visible(oid)
      AND (relname = ANY(%s) OR oid IN (SELECT polrelid FROM pg_policy WHERE polname ~ '^guard_'))
    UNION ALL
    SELECT format('ALTER FUNCTION %%s OWNER TO pg_database_owner', oid::regprocedure) FROM pg_proc
    WHERE proname ~ '^stadttor_' AND pg_function_is_visible(oid)
    ORDER BY 1
"""
_HAS_STANDBY = """
    SELECT 1
    WHERE current_setting('synchronous_standby_names') <> '' AND current_setting('transaction_read_only') = 'off'
"""
_POOLER_PROBES = 8


def refuse_shared_sessions(connection: Connection, connect_again: Callable[[], Connection]) -> None:
    """Behind a pooler in transaction mode, the role, the limits, locks and LISTEN would land in others' sessions.

    Such a pooler gives itself away by serving two clients from one backend, or one client from two.
    """
    own = _backend(connection)
    if own == connection.info.backend_pid:  # a pooler announces a process id of its own making
        return
    with connect_again() as other:
        if any(_backend(other) == own or _backend(connection) != own for _ in range(_POOLER_PROBES)):
            raise ImproperlyConfigured(
                "DATABASE_URL leads to a pooler in transaction or statement mode. Stadttor needs a session of its own "
                "for row-level security, LISTEN and locks. Connect directly, or set pool_mode = session."
            )


def wait_for_standby(connection: Connection) -> None:
    """Return once a synchronous standby, if there is one, has everything that this session can see.

    A server that restarts shows the commits that were still waiting for the standby. A repeated request would find its
    record there and be confirmed without a write, and a promotion would then lose it.
    """
    if connection.execute(_HAS_STANDBY).fetchone():
        # A commit waits for the standby only if it has written to the log. This writes there, and to no table.
        connection.execute("SELECT pg_logical_emit_message(true, 'stadttor', '')")


def step_down(connection: Connection, tables: Callable[[], Iterable[str]]) -> None:
    """Leave a role that bypasses row-level security."""
    if not (row := connection.execute(_ROLE_TO_ASSUME).fetchone()):
        return
    role, owner_bypasses = row
    try:
        if owner_bypasses:  # as after `pg_restore --no-owner`; the role to assume would have no right to the tables
            commands = connection.execute(_HAND_OVER, [["django_migrations", *tables()]]).fetchall()
            connection.execute("; ".join(command for (command,) in commands))
        connection.execute(SQL("SET ROLE {}").format(Identifier(role)))
    except psycopg.errors.InsufficientPrivilege as error:
        raise ImproperlyConfigured(
            f"The database role bypasses row-level security and may not step down to {role}. "
            "Connect as the database's owner, or as a role without BYPASSRLS."
        ) from error


def settings_for(limits: Limits) -> str:
    seconds = {
        "lock_timeout": limits.lock,
        "statement_timeout": limits.statement,
        "idle_in_transaction_session_timeout": limits.idle,
        "tcp_user_timeout": limits.idle,  # a process that freezes while it reads a long result does not count as idle
    }
    return "; ".join(f"SET {name} = {round(value * 1000)}" for name, value in seconds.items())


def _backend(connection: Connection) -> int:
    [(pid,)] = connection.execute("SELECT pg_backend_pid()").fetchall()
    return int(pid)

"""Connecting, where DATABASE_URL may name a primary and its standbys."""

from typing import Any

import psycopg

from tenants.isolation.postgresql.connection import BoundedConnection

_last_reached: tuple[str, str] | None = None


def connect(params: dict[str, Any]) -> BoundedConnection:
    """Tries the server that this process reached last before the others.

    After a promotion, that spares each new connection the wait for the old primary, and keeps it away from one that
    has come back.
    """
    global _last_reached
    hosts, ports = (str(params.get(name, "")).split(",") for name in ("host", "port"))
    if len(hosts) == len(ports) > 1 and "hostaddr" not in params:
        servers = sorted(zip(hosts, ports, strict=True), key=lambda server: server != _last_reached)
        params = params | {"host": ",".join(host for host, _ in servers), "port": ",".join(port for _, port in servers)}
    try:
        connection = BoundedConnection.connect(**params)
    except psycopg.OperationalError as error:
        # The log keeps an error's first line, which names only the server that was tried last.
        if failures := [line[2:] for line in str(error).splitlines() if line.startswith("- host: ")]:
            raise psycopg.OperationalError("; ".join(failures)) from error
        raise
    _last_reached = (connection.info.host, str(connection.info.port))
    return connection

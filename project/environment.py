"""Reads and checks the environment. Every mistake stops start-up with the variable's name."""

import ipaddress
import os
import re
import sqlite3
import ssl
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import environ
from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured

T = TypeVar("T")
D = TypeVar("D")

_OLDEST_SQLITE = (3, 35)  # the first with RETURNING


def read(name: str, parse: Callable[[str], T], default: D) -> T | D:
    value = os.environ.get(name, "").strip()
    try:
        return parse(value) if value else default
    except (ValueError, OSError, ImproperlyConfigured) as error:
        raise ImproperlyConfigured(f"{name} is not usable: {error}") from error


def matching(pattern: str, expected: str) -> Callable[[str], str]:
    def parse(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"expected {expected}")
        return value

    return parse


def positive(value: str) -> int:
    return int(matching(r"[1-9][0-9]{0,4}", "a whole number from 1 to 99999")(value))


def base_url(value: str) -> str:
    url = urlsplit(value)
    if url.scheme not in ("http", "https") or not url.hostname or url.path.strip("/") or url.port == 0:
        raise ValueError("expected an address without a path, such as https://api.example.org")
    return f"{url.scheme}://{url.netloc.lower()}"


def networks(value: str) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    return [ipaddress.ip_network(part) for part in value.replace(",", " ").split()]


def addresses(value: str) -> list[str]:
    return [str(found.network_address if found.num_addresses == 1 else found) for found in networks(value)]


def link(value: str) -> str:
    url = urlsplit(value)
    if url.scheme not in ("http", "https") or not url.hostname or len(value.split()) > 1:
        raise ValueError("expected an address such as https://example.org/imprint")
    return value


def proxy(value: str) -> str:
    with suppress(ValueError):  # Its message could quote a part of the password.
        url = urlsplit(value)
        if url.scheme == "http" and url.hostname and url.port and not url.path.strip("/"):
            return value
    raise ValueError("expected http://host:port or http://user:password@host:port, with a percent-encoded password")


def image(value: str) -> Path:
    path = Path(value).resolve()
    if path.suffix.lower() not in (".gif", ".jpeg", ".jpg", ".png", ".svg", ".webp"):
        raise ValueError("expected a GIF, JPEG, PNG, SVG or WebP file")
    with path.open("rb") as file:
        if not 0 < len(file.read(500_001)) <= 500_000:
            raise ValueError("expected a file of up to 500 kB, since every mail carries it")
    return path


def ca_bundle(value: str) -> str:
    ssl.create_default_context(cafile=value)
    return value


def folder(value: str) -> Path:
    if not Path(value).is_dir():
        raise ValueError(f"{value} is not a folder")
    return Path(value)


def encryption_keys(value: str) -> list[str]:
    keys = value.replace(",", " ").split()
    for key in keys:
        Fernet(key)
    return keys


def email(value: str) -> dict[str, Any]:
    example = "expected a URL such as smtp+tls://user:password@mail.example.org:587"
    try:
        url = urlsplit(value)
        port = url.port
    except ValueError:  # Its message could quote a part of the password.
        raise ValueError(f"{example}, with special characters in the password percent-encoded") from None
    is_smtp = url.scheme.startswith("smtp")
    if url.scheme not in environ.Env.EMAIL_SCHEMES or (is_smtp and not url.hostname):
        raise ValueError(example)
    config = dict(environ.Env.email_url_config(value))
    if is_smtp:
        config["EMAIL_BACKEND"] = "tenants.smtp.EmailBackend"
    # Programs disagree on what "smtps" and "TLS" mean, but servers agree on their standard ports.
    if port == 465 or url.scheme in ("smtps", "smtp+ssl"):
        starts_plain = port in (25, 587)
        config |= {"EMAIL_USE_TLS": starts_plain, "EMAIL_USE_SSL": not starts_plain}
    return config


def sms_url(value: str) -> str:
    import apprise  # takes a noticeable time, so only where it is used

    if "{to}" not in value or not apprise.Apprise().add(value.replace("{to}", "%2B4915112345678")):
        raise ValueError("expected an Apprise URL with {to} in place of the recipient, such as seven://KEY/{to}")
    return value


def private_file(path: Path, first_content: Callable[[], str]) -> Path:
    """Create the file with mode 0600 unless it exists. Of several processes that race, one wins."""
    if path.exists():
        return path
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(first_content())
            draft.flush()
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)
    except OSError as error:
        raise ImproperlyConfigured(f"STADTTOR_DATA_DIR is not usable: {error}") from error
    return path


def first_line(key_file: Path) -> str:
    try:
        lines = key_file.read_text().strip().splitlines()
    except OSError as error:
        raise ImproperlyConfigured(f"STADTTOR_DATA_DIR is not usable: {error}") from error
    if not lines:
        raise ImproperlyConfigured(f"{key_file} is empty. Restore it.")
    return lines[0].strip()


def database(value: str) -> dict[str, Any]:
    value, servers = _without_list_of_servers(value)
    scheme = urlsplit(value).scheme
    if scheme not in ("postgres", "postgresql", "sqlite"):
        raise ValueError("expected a URL that starts with postgres:// or sqlite://")
    config = environ.Env.db_url_config(value)
    if scheme == "sqlite":
        return sqlite(Path(config["NAME"]))
    options = _libpq_defaults()
    if servers:
        options["target_session_attrs"] = "read-write"  # or libpq would settle for a standby
    return {
        **config,
        **servers,
        "ENGINE": "tenants.isolation.postgresql",
        "OPTIONS": options | config.get("OPTIONS", {}),
        "DISABLE_SERVER_SIDE_CURSORS": True,  # they would not carry the city
    }


def _without_list_of_servers(url: str) -> tuple[str, dict[str, str]]:
    """Takes `one,two:5433` out of the URL. django-environ would give both that port, and keep IPv6's brackets."""
    found = re.match(r"postgres(?:ql)?://(?:[^/?#]*@)?([^/?#@]*,[^/?#@]*)(?:[/?]|$)", url)
    if not found:
        return url, {}
    try:
        servers = [urlsplit(f"//{server}") for server in found[1].split(",")]
        hosts, ports = [server.hostname or "" for server in servers], [str(server.port or 5432) for server in servers]
        if not all(hosts):
            raise ValueError
    except ValueError:  # Its message could quote a part of the password.
        raise ValueError("expected each server as host or host:port, and a percent-encoded password") from None
    return f"{url[: found.start(1)]}servers{url[found.end(1) :]}", {"HOST": ",".join(hosts), "PORT": ",".join(ports)}


def _libpq_defaults() -> dict[str, Any]:
    # Keepalives end the wait for a vanished server where statements may take any time, as in a migration.
    options: dict[str, Any] = {"connect_timeout": 5, "keepalives_idle": 15, "keepalives_interval": 5}
    try:
        (Path.home() / ".postgresql" / "postgresql.crt").stat()
    except PermissionError:
        # libpq gives up TLS if it may not look for a client certificate, as under systemd's ProtectHome.
        # It carries on if the file does not exist.
        if "PGSSLCERT" not in os.environ:
            options["sslcert"] = f"{os.devnull}/none"
    except (OSError, RuntimeError):  # the latter for a user without a home
        pass
    return options


def sqlite(path: Path) -> dict[str, Any]:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise ImproperlyConfigured(
            f"Stadttor needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this Python has "
            f"{sqlite3.sqlite_version}. Use a newer one, or PostgreSQL."
        )
    # Without recursive triggers, REPLACE would delete rows past the triggers.
    pragmas = ["journal_mode=WAL", "synchronous=FULL", "recursive_triggers=ON"]
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": private_file(path, str),
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 20,
            "init_command": ";".join(f"PRAGMA {pragma}" for pragma in pragmas),
        },
    }

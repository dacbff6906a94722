"""Encryption at rest. The first key encrypts; any of them decrypts."""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.db import models
from django.db.models.functions import Cast


def encrypt(text: str) -> str:
    """The empty text stays empty, so that "is there one" and erasing need no key."""
    return text and _cipher(*keys()).encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    return token and _cipher(*keys()).decrypt(token).decode()


def is_current(token: str) -> bool:
    """Whether the first key made it."""
    try:
        _cipher(keys()[0]).decrypt(token)
    except InvalidToken:
        return False
    return True


def keys() -> Sequence[str]:
    """From the variable, or else from the generated file as it is now, so that running processes follow a rotation."""
    source: Sequence[str] | Path = settings.STADTTOR_ENCRYPTION_KEYS
    return present_text(source).split() if isinstance(source, Path) else source


def present_text(key_file: Path) -> str:
    state = key_file.stat()
    return _text_of(key_file, (state.st_ino, state.st_mtime_ns, state.st_size))


@cache
def _text_of(file: Path, _version: object) -> str:
    return file.read_text()


@cache
def _cipher(*keys: str) -> MultiFernet:
    return MultiFernet([Fernet(key) for key in keys])


class EncryptedTextField(models.TextField[str, str]):
    """Plain text in Python, a Fernet token in the database. Only a comparison with "" finds anything."""

    def from_db_value(self, value: str | None, *_context: Any) -> str | None:
        return value and decrypt(value)

    def get_prep_value(self, value: Any) -> str | None:
        text: str | None = super().get_prep_value(value)
        return text and encrypt(text)

    def tokens_in(self, stored: str) -> list[str]:
        return [stored]


class PartlyEncryptedListField(models.JSONField):
    """A JSON list of objects. Of each, the text under `encrypted_key` is a Fernet token in the database."""

    def __init__(self, *args: Any, encrypted_key: str, **kwargs: Any) -> None:
        self.encrypted_key = encrypted_key
        super().__init__(*args, **kwargs)

    def deconstruct(self) -> Any:
        name, path, args, kwargs = super().deconstruct()
        return name, path, args, {**kwargs, "encrypted_key": self.encrypted_key}

    def from_db_value(self, value: str | None, *context: Any) -> Any:
        return self.with_texts(super().from_db_value(value, *context), decrypt)

    def get_prep_value(self, value: Any) -> Any:
        return self.with_texts(super().get_prep_value(value), encrypt)

    def tokens_in(self, stored: str) -> list[str]:
        return [token for item in msgspec.json.decode(stored) if (token := item.get(self.encrypted_key))]

    def with_texts(self, items: Any, change: Callable[[str], str | None]) -> Any:
        """A copy in which `change` has replaced each text under the key that is not empty."""
        key = self.encrypted_key
        return items and [{**item, key: change(item[key])} if item.get(key) else item for item in items]


def token_in(field: str) -> Cast:
    """Selects an encrypted field as it is stored."""
    return Cast(field, models.TextField())

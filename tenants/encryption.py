"""Encryption at rest. The first of `STADTTOR_ENCRYPTION_KEYS` encrypts; any of them decrypts."""

from functools import cache
from typing import Any

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings
from django.db import models


def encrypt(text: str) -> str:
    """The empty text stays empty, so that "is there one" and erasing need no key."""
    return text and _cipher(*settings.STADTTOR_ENCRYPTION_KEYS).encrypt(text.encode()).decode()


def decrypt(token: str) -> str:
    return token and _cipher(*settings.STADTTOR_ENCRYPTION_KEYS).decrypt(token).decode()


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

"""A client for Stadttor. Only `stadttor_client.django` needs Django."""

from stadttor_client.errors import Refused, SecretNotShown, StadttorError, Unavailable
from stadttor_client.keys import Caller, KeyChecker
from stadttor_client.operator_api import Operator
from stadttor_client.signatures import verify_webhook

__all__ = [
    "Caller",
    "KeyChecker",
    "Operator",
    "Refused",
    "SecretNotShown",
    "StadttorError",
    "Unavailable",
    "verify_webhook",
]

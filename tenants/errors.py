"""How a state change refuses. All are Django `ValidationError`s, which each front end knows how to show."""

from django.core.exceptions import ValidationError


class Conflict(ValidationError):
    """The request is well-formed, but the present state does not allow it."""


class TooLarge(ValidationError):
    """The input is past a stated size limit."""


def in_one_line(error: ValidationError) -> str:
    if hasattr(error, "error_dict"):
        return " ".join(
            f"{field}: {message}".removeprefix("__all__: ")
            for field, messages in error.message_dict.items()
            for message in messages
        )
    return " ".join(error.messages)

from collections.abc import Mapping
from typing import Any


class StadttorError(Exception):
    """The base of this package's errors."""


class Unavailable(StadttorError):
    """No answer came, or a 5xx, or one that is not Stadttor's. A change may have been made all the same."""

    def __init__(self, message: str, status: int | None = None, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after


class Refused(StadttorError):
    """Stadttor answered with a 4xx, and changed nothing. Branch on `code`."""

    def __init__(
        self, status: int, error: Mapping[str, Any], headers: Mapping[str, str], retry_after: int | None = None
    ) -> None:
        super().__init__(status, error, headers, retry_after)  # all of them, so that task queues can pickle it
        self.status, self.error, self.headers, self.retry_after = status, error, headers, retry_after
        self.code: str = error["code"]
        self.message: str = error["message"]
        self.details: dict[str, Any] = error.get("details", {})
        self.request_id = headers.get("x-request-id")

    def __str__(self) -> str:
        return f"{self.status} {self.code}: {self.message}"


class SecretNotShown(StadttorError):
    """An earlier try made `object`, and only the answer to that try had its secret."""

    def __init__(self, object: Mapping[str, Any]) -> None:
        super().__init__(object)
        self.object = object

    def __str__(self) -> str:
        made = self.object.get("id")
        return (
            f"An earlier try of this request made {made}, whose secret is not shown again. Rotate it or make another."
        )

"""A connection that does not wait for a silent server, and the errors that mean it has to be replaced."""

from collections.abc import Generator
from time import monotonic
from types import TracebackType
from typing import Any, TypeVar

import psycopg
from django.db.utils import DatabaseErrorWrapper

T = TypeVar("T")


class BoundedConnection(psycopg.Connection[Any]):
    """TCP's own timeouts do not notice a proxy or a frozen server that acknowledges packets and answers nothing."""

    silence_limit: float = 0
    heard_at: float = 0

    def wait(self, gen: Generator[Any, Any, T], *args: Any, **options: Any) -> T:
        return super().wait(self._until_silent(gen), *args, **options)

    def answers_within(self, seconds: float) -> bool:
        usual, self.silence_limit = self.silence_limit, seconds
        try:
            self.execute("SELECT 1")
        except psycopg.Error:
            return False
        finally:
            self.silence_limit = usual
        return True

    def _until_silent(self, exchange: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """psycopg resumes an exchange when its socket is ready, and ten times a second with 0 while it is not."""
        self.heard_at = monotonic()
        try:
            awaited = next(exchange)
            while True:
                if ready := (yield awaited):
                    self.heard_at = monotonic()
                elif 0 < self.silence_limit < monotonic() - self.heard_at:
                    self.close()
                    raise psycopg.OperationalError(f"the server has sent nothing for {self.silence_limit:.0f} s")
                awaited = exchange.send(ready)
        except StopIteration as end:
            result: T = end.value
            return result


class OutageAwareErrors(DatabaseErrorWrapper):
    """Callers know an outage by `OperationalError`, but psycopg counts these two as internal errors."""

    wrapper: Any

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None:
            return
        # The second comes from a server that has become a standby. A new connection may reach the new primary.
        if isinstance(error, psycopg.errors.IdleInTransactionSessionTimeout | psycopg.errors.ReadOnlySqlTransaction):
            self.wrapper.connection.close()
            kind, error = psycopg.OperationalError, psycopg.OperationalError(*error.args)
        super().__exit__(kind, error, traceback)

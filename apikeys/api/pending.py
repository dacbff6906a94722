"""An answer that waits for its commit without holding a thread, so that many requests can share that commit."""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from itertools import islice
from typing import Any, NamedTuple

from django.db import InterfaceError, OperationalError, transaction
from django.http import HttpResponse
from django.utils.log import log_response

from apikeys import payloads
from apikeys.api import idempotency
from apikeys.api.errors import handle_exception
from apikeys.api.media import JSONRenderer
from apikeys.api.views import ApiViewSet
from tenants.context import all_cities, visible

SETTLES = "stadttor.settles_answers"
"""In a request's environment: the web server sends a `PendingResponse` only once it is settled."""

Store = Callable[[Sequence[Any]], Sequence[Any]]
"""Stores rows of any cities, all or none, and gives the result for each."""

_Show = Callable[[Sequence[Any]], Any]
_REPEAT = object()


class Once(NamedTuple):
    """For a request with an `Idempotency-Key`."""

    claim: idempotency.Claim
    if_taken: Callable[[], tuple[Sequence[Any], bool]]
    """Gives the request's results, and whether they are replayed."""


class PendingResponse(HttpResponse):
    def __init__(
        self, view: ApiViewSet[Any], rows: Sequence[Any], store: Store, show: _Show, status: int, once: Once | None
    ) -> None:
        super().__init__(content_type=JSONRenderer.media_type, status=status)
        self.rows, self.store, self.once, self._view, self._show = rows, store, once, view, show
        self.size = len(view.raw_body)
        self.is_in_a_city = visible.get() is not None
        """If not, the next request of the same caller may be for other cities."""
        self.is_settled = False
        self.is_repeat = False
        """Its `Idempotency-Key` had been used, so nothing was stored, and `answer_repeat` has to follow."""
        self.when_settled: list[Callable[[], None]] = []
        self._context = copy_context()  # the request's city, and its id for the log

    @property
    def needs_commit(self) -> bool:
        return not (self.is_settled or self.is_repeat)

    def settle(self, result: Any) -> None:
        """With the rows that were stored, or with the exception that kept them from being stored."""
        self._context.run(self._settle, result)

    def answer_repeat(self) -> None:
        """It makes queries of its own, which the others in a shared commit should not wait for."""
        self.settle(_REPEAT)

    def _settle(self, result: Any) -> None:
        try:
            if isinstance(result, Exception):
                raise result
            if result is _REPEAT and self.once:
                result, is_replayed = self.once.if_taken()
                if is_replayed:
                    self[idempotency.REPLAYED] = "true"
            self.content = payloads.encode(self._show(result))
        except Exception as error:
            refusal = handle_exception(error)
            self.status_code, self.content = refusal.status_code, refusal.content
            for name, value in refusal.items():
                self[name] = value
            log_response("%s", self.reason_phrase, response=self, request=self._view.request._request)
        self.is_settled = True
        while self.when_settled:
            self.when_settled.pop()()
        # DRF's view and request refer to themselves. Having waited, they would keep the body until a full collection.
        self._view.request.parser_context.clear()
        vars(self._view).clear()


def store_together(responses: Sequence[PendingResponse], unless: Callable[[Exception], bool] = lambda _: False) -> None:
    """Settle all but the repeats, or leave them as they are after an error that `unless` names."""
    for store in {response.store for response in responses}:
        alike = [response for response in responses if response.store is store]
        try:
            with all_cities():
                results = _store(store, alike)
        except Exception as error:
            if unless(error):
                continue
            # After an outage nobody knows whether the commit happened. Any other fault may lie in one of the rows.
            if len(alike) > 1 and not isinstance(error, OperationalError | InterfaceError):
                for response in alike:
                    store_together([response], unless)
                continue
            results = dict.fromkeys(alike, error)
        for response in alike:
            if response in results:
                response.settle(results[response])
            else:
                response.is_repeat = True


def _store(store: Store, responses: Sequence[PendingResponse]) -> dict[PendingResponse, Any]:
    """The results of each one that is no repeat."""

    def results_of(some: Sequence[PendingResponse]) -> dict[PendingResponse, Any]:
        stored = iter(store([row for one in some for row in one.rows]) if some else ())
        return {one: list(islice(stored, len(one.rows))) for one in some}

    if not (claims := {one: one.once.claim for one in responses if one.once}):
        return results_of(responses)
    with transaction.atomic():
        records = idempotency.take({one: (claim, one.rows) for one, claim in claims.items()})
        results = results_of([one for one in responses if one in records or one not in claims])
        for one, record_id in records.items():
            if results[one] != list(one.rows):  # the store has given an earlier row in the place of one
                idempotency.correct(claims[one], record_id, results[one])
    return results

"""An answer that waits for its commit without holding a thread, so that many requests can share that commit."""

from collections.abc import Callable, Sequence
from contextvars import copy_context
from typing import Any

from django.db import InterfaceError, OperationalError
from django.http import HttpResponse
from django.utils.log import log_response

from apikeys import payloads
from apikeys.api.errors import handle_exception
from apikeys.api.media import JSONRenderer
from apikeys.api.views import ApiViewSet
from tenants.context import all_cities

SETTLES = "stadttor.settles_answers"
"""In a request's environment: the web server sends a `PendingResponse` only after `store_together`."""

Store = Callable[[Sequence[Any]], Sequence[Any]]
"""Stores rows of any cities, all or none, and gives the result for each."""


class PendingResponse(HttpResponse):
    def __init__(self, view: ApiViewSet[Any], row: Any, store: Store, show: Callable[[Any], Any], status: int) -> None:
        super().__init__(content_type=JSONRenderer.media_type, status=status)
        self.row, self.store, self._view, self._show = row, store, view, show
        self.size = len(view.raw_body)
        self.is_settled = False
        self.when_settled: list[Callable[[], None]] = []
        self._context = copy_context()  # the request's city, and its id for the log

    def settle(self, result: Any) -> None:
        """With what was stored, or with the exception that kept it from being stored."""
        self._context.run(self._settle, result)

    def _settle(self, result: Any) -> None:
        try:
            if isinstance(result, Exception):
                raise result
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
    """Settle them all, or leave them as they are after an error that `unless` names."""
    for store in {response.store for response in responses}:
        alike = [response for response in responses if response.store is store]
        try:
            with all_cities():
                results = store([response.row for response in alike])
        except Exception as error:
            if unless(error):
                continue
            # After an outage nobody knows whether the commit happened. Any other fault may lie in one of the rows.
            if len(alike) > 1 and not isinstance(error, OperationalError | InterfaceError):
                for response in alike:
                    store_together([response], unless)
                continue
            results = [error] * len(alike)
        for response, result in zip(alike, results, strict=True):
            response.settle(result)

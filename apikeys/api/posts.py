"""How a POST is written: validate, change at most once, render."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpResponse
from rest_framework.exceptions import APIException
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from apikeys.api.fields import InputSerializer
from apikeys.api.idempotency import REPLAYED, Idempotency
from apikeys.api.pending import Once, PendingResponse, Store
from apikeys.api.views import ApiViewSet
from tenants.context import all_cities

_MOST_BYTES_TO_SHARE = 8 * 1024
"""A longer list gains little from a shared commit, and the others in that commit would have to wait for it."""

_Change = Callable[..., Any]
_Handle = Callable[[dict[str, Any]], Any]
"""A handler that has been given its view and its path."""


@dataclass(frozen=True, kw_only=True)
class Post:
    """Decorates `handler(view, data, **path)`, making it an action that honours `Idempotency-Key`.

    The handler gets the validated data and returns a row, or a list of them if `many`. A replay loads the rows
    again through the view's `recall`, so it shows what the caller may see now, and no one-time secret.
    """

    takes: type[BaseSerializer[Any]] = InputSerializer
    gives: type[BaseSerializer[Any]]
    status: int
    many: bool = False
    stored_by: Store | None = None
    """For a handler that only prepares its rows, at least one. Many requests then share a transaction."""

    def __call__(self, handler: _Change) -> Callable[..., HttpResponse]:
        @wraps(handler)
        def action(view: ApiViewSet[Any], request: Request, **path: str) -> HttpResponse:
            return self._answer(view, partial(handler, view, **path), path)

        action.post = self  # type: ignore[attr-defined]  # read by the API description
        return action

    def _answer(self, view: ApiViewSet[Any], handle: _Handle, path: dict[str, str]) -> HttpResponse:
        if (key := view.request.META.get("HTTP_IDEMPOTENCY_KEY")) is None:
            if pending := self._pending(view, handle, None):
                return pending
            return self._render(view, self._change(handle, view.validated(self.takes)))
        route = f"{view.basename} {view.action} {path}\n"  # the same below /api/v1 and /v1
        idempotency = view.idempotency(key, route.encode() + view.raw_body)
        change_once = partial(self._change_once, view, handle, idempotency)
        if self.stored_by and (claim := idempotency.claim()):
            with suppress(ValidationError, APIException):  # it is refused below, where a used key comes first
                if pending := self._pending(view, handle, Once(claim, change_once)):
                    return pending
        results, is_replayed = change_once()
        response = self._render(view, results)
        if is_replayed:
            response[REPLAYED] = "true"
        return response

    def _pending(self, view: ApiViewSet[Any], handle: _Handle, once: Once | None) -> PendingResponse | None:
        if not self.stored_by or (self.many and len(view.raw_body) > _MOST_BYTES_TO_SHARE):
            return None
        rows = self._as_list(handle(view.validated(self.takes)))
        return PendingResponse(view, rows, self.stored_by, partial(self._show, view), self.status, once)

    def _change(self, handle: _Handle, data: dict[str, Any]) -> Sequence[Any]:
        rows = self._as_list(handle(data))
        if not self.stored_by:
            return rows
        with all_cities():
            return self.stored_by(rows)

    def _change_once(
        self, view: ApiViewSet[Any], handle: _Handle, idempotency: Idempotency
    ) -> tuple[Sequence[Any], bool]:
        """The results, and whether they are an earlier request's."""
        while (ids := idempotency.earlier_result()) is None:
            data = view.validated(self.takes)  # may be a large batch or look up a host, so it precedes the transaction
            if (results := idempotency.run_once(partial(self._change, handle, data))) is not None:
                return results, False
        return view.recall(ids), True

    def _as_list(self, result: Any) -> list[Any]:
        return list(result) if self.many else [result]

    def _render(self, view: ApiViewSet[Any], results: Sequence[Any]) -> HttpResponse:
        return Response(self._show(view, results), self.status)

    def _show(self, view: ApiViewSet[Any], results: Sequence[Any]) -> Any:
        gives, context = view.variant_of(self.gives), view.get_serializer_context()
        if self.many:
            return {"data": gives(results, many=True, context=context).data}
        return gives(results[0], context=context).data

"""How a POST is written: validate, change at most once, render."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

from django.http import HttpResponse
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BaseSerializer

from apikeys.api.fields import InputSerializer
from apikeys.api.pending import PendingResponse, Store
from apikeys.api.views import ApiViewSet

_Change = Callable[..., Any]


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
    """For a handler that only prepares its row. The rows of many requests are then stored in one transaction."""

    def __call__(self, handler: _Change) -> Callable[..., HttpResponse]:
        @wraps(handler)
        def action(view: ApiViewSet[Any], request: Request, **path: str) -> HttpResponse:
            return self._answer(view, handler, path)

        action.post = self  # type: ignore[attr-defined]  # read by the API description
        return action

    def _answer(self, view: ApiViewSet[Any], handler: _Change, path: dict[str, str]) -> HttpResponse:
        def change(data: dict[str, Any]) -> Sequence[Any]:
            result = handler(view, data, **path)
            if self.stored_by:
                return self.stored_by([result])
            return list(result) if self.many else [result]

        key = view.request.META.get("HTTP_IDEMPOTENCY_KEY")
        if key is None and self.stored_by:
            row = handler(view, view.validated(self.takes), **path)
            return PendingResponse(view, row, self.stored_by, partial(self._show, view), self.status)
        if key is None:
            return self._render(view, change(view.validated(self.takes)))
        route = f"{view.basename} {view.action} {path}\n"  # the same below /api/v1 and /v1
        idempotency = view.idempotency(key, route.encode() + view.raw_body)
        while (ids := idempotency.earlier_result()) is None:
            data = view.validated(self.takes)  # may be a large batch or look up a host, so it precedes the transaction
            if (results := idempotency.run_once(partial(change, data))) is not None:
                return self._render(view, results)
        response = self._render(view, view.recall(ids))
        response["Idempotent-Replayed"] = "true"
        return response

    def _render(self, view: ApiViewSet[Any], results: Sequence[Any]) -> HttpResponse:
        return Response(self._show(view, results if self.many else results[0]), self.status)

    def _show(self, view: ApiViewSet[Any], result: Any) -> Any:
        shown = view.variant_of(self.gives)(result, many=self.many, context=view.get_serializer_context()).data
        return {"data": shown} if self.many else shown

from functools import cache, lru_cache

from django.http import Http404, HttpRequest, HttpResponseBase
from django.template.response import SimpleTemplateResponse
from django.urls import ResolverMatch, URLResolver, get_resolver
from django.utils import timezone, translation

from apikeys.api.errors import handle_exception
from apikeys.api.pending import SETTLES, PendingResponse, store_together
from tenants.runtime.cores import on_any_core
from tenants.types import Handler

_NAMESPACES = ("api", "operator_api")


def api_of(path_info: str) -> URLResolver | None:
    """The entry of the root URLconf that serves this path, if its namespace is one of the two APIs'."""
    path = path_info.removeprefix("/")
    return next((entry for entry in _apis() if entry.pattern.match(path)), None)


@cache
def _apis() -> list[URLResolver]:
    entries = (entry for entry in get_resolver().url_patterns if isinstance(entry, URLResolver))
    return [entry for entry in entries if entry.namespace in _NAMESPACES]


@lru_cache(maxsize=256)
def _route(resolver: URLResolver, path: str) -> ResolverMatch:
    """Django tries each route in turn, which takes a tenth of a short request."""
    return resolver.resolve(path)


def serve_api(get_response: Handler) -> Handler:
    """Answer API requests here, before sessions, CSRF, languages and redirects, which only browsers need."""
    _apis()  # loads the routes before the first request

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if resolver := api_of(request.path_info):
            return call_api(request, resolver, request.path_info.removeprefix("/"))
        try:
            with on_any_core():
                return get_response(request)
        finally:  # the thread's next request may be an API call, which is always in English and UTC
            translation.deactivate()
            timezone.deactivate()

    def call_api(request: HttpRequest, resolver: URLResolver, path: str) -> HttpResponseBase:
        response: HttpResponseBase
        try:
            if "\0" in path:
                raise Http404
            match = request.resolver_match = _route(resolver, path.removesuffix("/"))
            response = match.func(request, *match.args, **match.kwargs)
            if isinstance(response, SimpleTemplateResponse):
                response.render()
            elif isinstance(response, PendingResponse) and SETTLES not in request.META:
                store_together([response])
                if response.is_repeat:
                    response.answer_repeat()
        except Exception as error:
            response = handle_exception(error)
        response.setdefault("Cache-Control", "no-store")
        return response

    return middleware

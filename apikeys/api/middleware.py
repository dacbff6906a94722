from django.http import Http404, HttpRequest, HttpResponseBase
from django.template.response import SimpleTemplateResponse
from django.urls import URLResolver, get_resolver
from django.utils import timezone, translation

from apikeys.api.errors import handle_exception
from tenants.types import Handler


def api_routes() -> URLResolver:
    """The entry of the root URLconf whose namespace is `api`."""
    entries = (entry for entry in get_resolver().url_patterns if isinstance(entry, URLResolver))
    return next(entry for entry in entries if entry.namespace == "api")


def serve_api(get_response: Handler) -> Handler:
    """Answer API requests here, before sessions, CSRF, languages and redirects, which only browsers need."""
    resolver = api_routes()

    def middleware(request: HttpRequest) -> HttpResponseBase:
        path = request.path_info.removeprefix("/")
        if resolver.pattern.match(path):
            return call_api(request, path)
        try:
            return get_response(request)
        finally:  # the thread's next request may be an API call, which is always in English and UTC
            translation.deactivate()
            timezone.deactivate()

    def call_api(request: HttpRequest, path: str) -> HttpResponseBase:
        response: HttpResponseBase
        try:
            if "\0" in path:
                raise Http404
            match = request.resolver_match = resolver.resolve(path.removesuffix("/"))
            response = match.func(request, *match.args, **match.kwargs)
            if isinstance(response, SimpleTemplateResponse):
                response.render()
        except Exception as error:
            response = handle_exception(error)
        response.setdefault("Cache-Control", "no-store")
        return response

    return middleware

import re

from django.conf import settings
from django.http import Http404, HttpRequest, HttpResponseBase
from django.template.response import SimpleTemplateResponse
from django.urls import get_resolver
from django.utils import timezone, translation

from apikeys.api.errors import handle_exception
from tenants.types import Handler

_API_PATH = re.compile(r"(?:/api)?/v1(/.*|)", re.DOTALL)


def serve_api(get_response: Handler) -> Handler:
    """Answer API requests here, before sessions, CSRF, languages and redirects, which only browsers need."""
    resolver = get_resolver(settings.STADTTOR_API_URLCONF)

    def middleware(request: HttpRequest) -> HttpResponseBase:
        if found := _API_PATH.fullmatch(request.path_info):
            return call_api(request, found[1])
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

"""Makes every form take effect once, however often the browser sends it.

Django masks the CSRF token anew on each page, so a form's token and entries together identify one submission, and no
form can lack the protection. After a double click the browser shows only the second answer. That one must
therefore be the first again, with its cookies and any secret in it.
"""

import base64
from typing import Any

import msgspec
from cryptography.fernet import Fernet, InvalidToken
from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils.cache import add_never_cache_headers
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from tenants import submissions
from tenants.admin import repeated_messages
from tenants.models import Submission
from tenants.types import Handler


class Answer(msgspec.Struct):
    status: int
    headers: dict[str, str]
    cookies: list[str]
    body: bytes
    sessions: list[str]
    """The session cookie before and after. No other browser gets the answer."""
    messages: str
    """For the page to which it redirects."""


class OncePerForm:
    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        response = self.get_response(request)
        form: _SentForm | None = getattr(request, "sent_form", None)
        if form:
            return form.finish(response)
        repeated_messages.forget(request, response)
        return response

    def process_view(self, request: HttpRequest, *_view: Any) -> HttpResponse | None:
        """Runs before the CSRF check, which a repeat fails once signing in has replaced the token."""
        if request.method != "POST" or "csrfmiddlewaretoken" not in request.POST:
            repeated_messages.restore(request)
            return None
        form = vars(request)["sent_form"] = _SentForm(request)
        return form.begin()


class _SentForm:
    def __init__(self, request: HttpRequest) -> None:
        files = [(name, [(file.name, file.size) for file in chosen]) for name, chosen in request.FILES.lists()]
        content = repr((request.get_full_path(), list(request.POST.lists()), files))
        self._request = request
        self._session = request.COOKIES.get(settings.SESSION_COOKIE_NAME, "")
        self._digest = _hmac("submission", content).hex()
        self._cipher = Fernet(base64.urlsafe_b64encode(_hmac("answer", content)))
        self._is_first = False
        self._first_answer: Answer | None = None

    def begin(self) -> HttpResponse | None:
        """None for the first of its kind, which goes on to the view."""
        earlier = submissions.claim(self._digest)
        if earlier is None:
            self._is_first = True
            return None
        self._first_answer = self._read(earlier)
        if self._first_answer:
            return HttpResponse()  # `finish` replaces it, outside the reach of the other middleware
        context = {"title": _("This form was already sent"), "is_running": earlier.is_running}
        response = render(self._request, "tenants/already_sent.html", context, status=409)
        add_never_cache_headers(response)
        return response

    def finish(self, response: HttpResponseBase) -> HttpResponseBase:
        if self._first_answer:
            return _response_from(self._first_answer)
        if self._is_first:
            is_download = response.has_header("Content-Disposition")
            if isinstance(response, HttpResponse) and response.status_code < 400 and not is_download:
                submissions.finish(self._digest, self._encrypted(response))
            else:
                submissions.release(self._digest)  # a download or a refusal may be asked for again
        return response

    def _encrypted(self, response: HttpResponse) -> str:
        cookies = [cookie.OutputString() for cookie in response.cookies.values()]
        renewed = response.cookies.get(settings.SESSION_COOKIE_NAME)
        sessions = [self._session, renewed.value if renewed else self._session]
        messages = repeated_messages.pack(self._request) if response.has_header("Location") else ""
        answer = Answer(response.status_code, dict(response.headers), cookies, response.content, sessions, messages)
        return self._cipher.encrypt(msgspec.msgpack.encode(answer)).decode()

    def _read(self, earlier: Submission) -> Answer | None:
        try:
            packed = self._cipher.decrypt(earlier.answer, ttl=submissions.DOUBLE_CLICK.seconds)
        except InvalidToken:
            return None
        answer = msgspec.msgpack.decode(packed, type=Answer)
        return answer if self._session in answer.sessions else None


def _response_from(answer: Answer) -> HttpResponse:
    response = HttpResponse(answer.body, status=answer.status, headers=answer.headers)
    for cookie in answer.cookies:
        response.cookies.load(cookie)
    repeated_messages.attach(response, answer.messages)
    return response


def _hmac(purpose: str, text: str) -> bytes:
    return salted_hmac(f"tenants.{purpose}", text, algorithm="sha256").digest()

"""The operator's face on pages and in mail: its title, its logo and its legal links."""

from pathlib import Path

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.templatetags.static import static
from django.urls import reverse
from django.utils import translation
from django.utils.cache import get_conditional_response, set_response_etag
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_safe
from django_stubs_ext import StrOrPromise

_OWN_LOGO = "tenants/gate.svg"
# Python's own table lacks WebP before 3.13.
_IMAGE_SUBTYPES = {".gif": "gif", ".jpeg": "jpeg", ".jpg": "jpeg", ".png": "png", ".svg": "svg+xml", ".webp": "webp"}


def base_url() -> str:
    return settings.STADTTOR_BASE_URL or "http://127.0.0.1:8000"


def legal_links() -> list[tuple[StrOrPromise, str]]:
    links = [
        (_("Imprint"), settings.STADTTOR_IMPRINT_URL),
        (_("Privacy"), settings.STADTTOR_PRIVACY_URL),
        (_("Accessibility"), settings.STADTTOR_ACCESSIBILITY_URL),
    ]
    return [(label, url) for label, url in links if url]


def legal_links_in(languages: list[str]) -> list[tuple[str, str]]:
    """For a text that holds several languages."""

    def translated(label: StrOrPromise, language: str) -> str:
        with translation.override(language):
            return str(label)

    return [(" / ".join(translated(label, one) for one in languages), url) for label, url in legal_links()]


def logo_url() -> str:
    return reverse("logo") if settings.STADTTOR_LOGO else static(_OWN_LOGO)


def read_logo() -> tuple[bytes, str] | None:
    """The operator's image and its subtype. A file that has gone since start-up must not stop the mail."""
    file: Path | None = settings.STADTTOR_LOGO
    try:
        return (file.read_bytes(), _IMAGE_SUBTYPES[file.suffix.lower()]) if file else None
    except OSError:
        return None


@require_safe
def logo(request: HttpRequest) -> HttpResponseBase:
    if not (found := read_logo()):
        return HttpResponse(status=404)
    headers = {
        "Cache-Control": "public, max-age=300",
        # An SVG file may style itself, but run no script, even if it is opened by itself.
        "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox",
    }
    response = HttpResponse(found[0], f"image/{found[1]}", headers=headers)
    set_response_etag(response)
    return get_conditional_response(request, etag=response.get("ETag"), response=response) or response

"""The headers that an endpoint adds to its requests, such as a token for a gateway."""

import re
from collections.abc import Mapping

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

MAX_HEADERS = 20
MAX_NAME_LENGTH = 100
MAX_VALUE_LENGTH = 4096

_NAME = re.compile(rf"[A-Za-z0-9!#$%&'*+.^_`|~-]{{1,{MAX_NAME_LENGTH}}}")
_VALUE = re.compile(rf"[ -~]{{0,{MAX_VALUE_LENGTH}}}")
_RESERVED = re.compile(
    r"accept-encoding|connection|expect|host|keep-alive|te|trailer|transfer-encoding|upgrade|user-agent|x-signature"
    r"|(content|proxy|webhook)-.*"
)


def check_headers(headers: Mapping[str, str]) -> None:
    if len(headers) > MAX_HEADERS:
        raise ValidationError(_("An endpoint may have at most %(n)d headers.") % {"n": MAX_HEADERS})
    if len({name.lower() for name in headers}) < len(headers):
        raise ValidationError(_("A header is given twice."))
    for name, value in headers.items():
        about = {"name": name[:MAX_NAME_LENGTH], "n": MAX_VALUE_LENGTH}
        if not _NAME.fullmatch(name):
            raise ValidationError(_("%(name)r is not a valid header name.") % about)
        if is_reserved(name):
            raise ValidationError(_("The header %(name)s is set by the sender and cannot be replaced.") % about)
        if not _VALUE.fullmatch(value):
            raise ValidationError(
                _("The value of %(name)s must be one line of at most %(n)d ASCII characters.") % about
            )


def is_reserved(name: str) -> bool:
    name = name.lower().replace("_", "-")  # CGI-style servers read both spellings as one
    brand = settings.STADTTOR_BRAND.lower()
    return bool(_RESERVED.fullmatch(name)) or name in (f"{brand}-signature", f"{brand}-event")

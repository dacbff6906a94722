"""Phone numbers. No message here repeats one, since errors get logged and forwarded."""

import re
from contextlib import suppress

import phonenumbers
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from phonenumbers import PhoneNumberType

from tenants.context import current_city_id
from tenants.encryption import digests as keyed

HOME_REGION = "DE"
_PURPOSE = "stadttor.transit.phone"

# Not premium, shared-cost or service numbers: the confirmation would be sent there at the operator's expense.
_PERSONAL = (
    PhoneNumberType.MOBILE,
    PhoneNumberType.FIXED_LINE,
    PhoneNumberType.FIXED_LINE_OR_MOBILE,
    PhoneNumberType.VOIP,
)


def normalize(text: str) -> str:
    """The number in E.164, however it was written."""
    # The library would read letters as the keys that they are on.
    if not any(character.isalpha() for character in text):
        with suppress(phonenumbers.NumberParseException):
            number = phonenumbers.parse(text, HOME_REGION)
            if phonenumbers.number_type(number) in _possible_types(text) and not number.extension:
                return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    message = _("This is not a valid mobile or landline number. Include the area code, and abroad the country code.")
    raise ValidationError({"phone": message})


def _possible_types(text: str) -> tuple[int, ...]:
    """Without a leading 0 or +, the library takes a local number's first digits for some other town's area code.

    A mobile number is too long to be mistaken for a local one.
    """
    dialled = phonenumbers.normalize_digits_only(text)
    has_prefix = dialled.startswith("0") or re.match(r"\D*[+＋]", text)
    return _PERSONAL if has_prefix else (PhoneNumberType.MOBILE,)


def as_dialled(number: str) -> str:
    """In groups, as staff would dial it from here."""
    return phonenumbers.format_out_of_country_calling_number(phonenumbers.parse(number), HOME_REGION)


def digest(number: str) -> str:
    """Finds a number's bookings without decrypting any. It differs between cities."""
    return keyed.digest(_PURPOSE, f"{current_city_id()} {number}")


def digests(number: str) -> list[str]:
    """All that the number's bookings may have, while the secret key is being changed."""
    return keyed.digests(_PURPOSE, f"{current_city_id()} {number}")

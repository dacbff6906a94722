"""Limits how often forms may cause something in a day, even if what they made has been deleted since."""

import re

from django.utils import timezone
from django.utils.crypto import salted_hmac

from tenants.models import Submission, current_city


def take(what: str, *, per_day: int) -> bool:
    """Whether the present city had one left today. A rollback gives it back. Only a keyed digest of `what` is stored.

    Each use takes one of the day's numbered rows, so the primary key keeps parallel requests within the limit.
    """
    city = current_city()
    today = f"{city.pk} {timezone.localdate(timezone=city.zone)} {what}"
    digests = [salted_hmac("tenants.allowance", f"{n} {today}", algorithm="sha256").hexdigest() for n in range(per_day)]
    taken = set(Submission.objects.filter(pk__in=digests).values_list("pk", flat=True))
    return any(Submission.objects.get_or_create(pk=digest)[1] for digest in digests if digest not in taken)


def mailbox_of(address: str) -> str:
    """One name for the spellings of an address. Most servers ignore case, and what follows a plus."""
    return re.sub(r"\+[^@]*", "", address.lower())

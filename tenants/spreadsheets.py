"""CSV as German Excel opens it: UTF-8 with a byte order mark, semicolons, and no cell that runs as a formula."""

import csv
from collections.abc import Iterable
from datetime import date, datetime
from decimal import Decimal

from django.http import HttpResponse
from django.utils import timezone
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def csv_response(filename: str, header: Iterable[object], rows: Iterable[Iterable[object]]) -> HttpResponse:
    response = HttpResponse("\N{BYTE ORDER MARK}", content_type="text/csv; charset=utf-8")
    response["Content-Disposition"] = str(content_disposition_header(True, filename))
    # Quoting every cell keeps it whole in a program that splits at commas instead.
    writer = csv.writer(response, delimiter=";", quoting=csv.QUOTE_ALL)
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    return response


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return _("yes") if value else _("no")
        case int() | float() | Decimal():
            return str(value).replace(".", ",")
        case datetime():
            return f"{timezone.localtime(value):%d.%m.%Y %H:%M:%S}"
        case date():
            return f"{value:%d.%m.%Y}"
    text = str(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text

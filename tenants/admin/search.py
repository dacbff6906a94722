"""Searching a list of all cities by a related table's text, without joining that table to every row."""

import re
from typing import Any

from django.db.models import Q, QuerySet

FEW = 500


def longest_word(search_term: str) -> str:
    """Every result holds it in one of its search fields, however the search's words are quoted."""
    return max(re.findall(r"""[^\s"'\\]+""", search_term), key=len, default="")


def among(field: str, candidates: QuerySet[Any]) -> Q | None:
    """That the field names one of the candidates, as a condition which an index serves.

    None if they are many. The list then soon fills a page in its own order.
    """
    ids = list(candidates.order_by().values_list("pk", flat=True)[: FEW + 1])
    return Q((f"{field}__in", ids)) if len(ids) <= FEW else None

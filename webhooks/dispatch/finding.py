"""Which endpoints a send loop asks the database about, so that a round does not cost more with all that is due."""

import time
from collections.abc import Iterable
from itertools import islice
from uuid import UUID

from webhooks.dispatch import claiming
from webhooks.dispatch.claiming import DueEndpoint

SURVEY_SECONDS = 0.1
_SURVEY_SHARE = 0.05
"""The most of a loop's time that surveys take. With thousands of endpoints due, they become rarer."""
_NEXT_IN_LINE = 48


class Finder:
    """A survey finds all that is due, such as retries. In between, only the endpoints with a reason are looked at."""

    def __init__(self, holder: str, *, failing: bool) -> None:
        self._holder, self._failing = holder, failing
        self._named: set[UUID] = set()
        self._line: dict[UUID, None] = {}
        """Those that were due and had to wait, in the order of their turns."""
        self._with_others: set[UUID] = set()
        """Found to be for another loop since the last survey. That loop learns of their events by itself."""
        self.survey_at = self._earliest_survey_at = 0.0

    @property
    def has_line(self) -> bool:
        return bool(self._line)

    def look_at(self, endpoint_ids: Iterable[UUID]) -> None:
        self._named.update(endpoint_ids)

    def survey_soon(self) -> None:
        self.survey_at = self._earliest_survey_at

    def survey(self, *, can_help: bool = True) -> list[DueEndpoint]:
        began_at = time.monotonic()
        due = claiming.due_endpoints(self._holder, failing=self._failing, can_help=can_help)
        self._earliest_survey_at = began_at + min((time.monotonic() - began_at) / _SURVEY_SHARE, 1)
        self.survey_at = max(began_at + SURVEY_SECONDS, self._earliest_survey_at)
        self._named.difference_update(endpoint.endpoint_id for endpoint in due)
        self._line.clear()
        self._with_others.clear()
        return due

    def look(self, *, can_help: bool = True) -> list[DueEndpoint]:
        """The due ones among those that were named, and those at the front of the line."""
        wanted = (self._named - self._with_others).union(islice(self._line, _NEXT_IN_LINE))
        due = claiming.due_among(wanted, self._holder, failing=self._failing, can_help=can_help) if wanted else []
        self._named.clear()
        for endpoint_id in wanted:
            self._line.pop(endpoint_id, None)
        self._with_others.update(endpoint.endpoint_id for endpoint in due if endpoint.is_for_another)
        return [endpoint for endpoint in due if not endpoint.is_for_another]

    def put_back(self, passed_over: Iterable[UUID]) -> None:
        if front := dict.fromkeys(passed_over):
            self._line = front | self._line

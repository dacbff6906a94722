"""`feed/gtfs.zip`."""

from django.http import HttpResponseBase
from django.utils.cache import get_conditional_response
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.request import Request

from apikeys.api.errors import ApiError
from apikeys.api.views import ApiViewSet
from project.transit.gtfs.exports import current_export, download
from project.transit.models import FeedExport
from project.transit.scopes import READ_SCHEDULE


class FeedViewSet(ApiViewSet[FeedExport]):
    scopes = {"list": READ_SCHEDULE}
    pagination_class = None

    @extend_schema(responses={(200, "application/zip"): bytes, 304: OpenApiResponse(description="Unchanged.")})
    def list(self, request: Request) -> HttpResponseBase:
        """The timetable as GTFS with its booking rules. Send the `ETag` back in `If-None-Match` to poll."""
        if not (export := current_export()):
            raise ApiError("NOT_FOUND", "The city has no timetable yet.")
        etag = f'"{export.digest}"'
        known = get_conditional_response(request._request, etag)
        response = known if known and known.status_code == 304 else download(export)
        response["ETag"], response["Cache-Control"] = etag, "private, no-cache"
        return response

"""`feed/gtfs.zip`."""

from datetime import timedelta

from django.http import HttpResponseBase
from django.utils.cache import get_conditional_response
from django.utils.http import http_date
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework.request import Request

from apikeys.api.errors import ApiError
from apikeys.api.views import ApiViewSet
from project.transit.gtfs.exports import StillBuildingError, current_export, download, last_modified
from project.transit.models import FeedExport
from project.transit.scopes import READ_SCHEDULE

PATIENCE = timedelta(seconds=1)


class FeedViewSet(ApiViewSet[FeedExport]):
    scopes = {"list": READ_SCHEDULE}
    pagination_class = None

    @extend_schema(responses={(200, "application/zip"): bytes, 304: OpenApiResponse(description="Unchanged.")})
    def list(self, request: Request) -> HttpResponseBase:
        """The timetable as GTFS with its booking rules. Poll with `If-None-Match` or `If-Modified-Since`."""
        try:
            export = current_export(PATIENCE)
        except StillBuildingError:
            raise ApiError(
                "UNAVAILABLE", "The feed is being built after a change.", headers={"Retry-After": "2"}
            ) from None
        if not export:
            raise ApiError("NOT_FOUND", "The city has no timetable yet.")
        etag, modified = f'"{export.digest}"', int(last_modified(export).timestamp())
        known = get_conditional_response(request._request, etag, modified)
        response = known if known and known.status_code == 304 else download(export)
        response["ETag"], response["Cache-Control"] = etag, "private, no-cache"
        response["Last-Modified"] = http_date(modified)
        return response

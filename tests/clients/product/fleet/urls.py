"""`fleet/api.py` comes from docs/adopting.md."""

from django.urls import path
from rest_framework.permissions import AllowAny
from rest_framework.response import Response
from rest_framework.views import APIView

from fleet.api import Bikes
from stadttor_client.django.rest_framework import HasScopes


class Desk(APIView):
    """A view from before Stadttor, with the project's default classes."""

    required_scopes = key_mode = None

    def get(self, request):
        return Response({"user": str(request.user.pk), "livemode": getattr(request.auth, "livemode", None)})


urlpatterns = [
    path("bikes", Bikes.as_view()),
    path("desk", Desk.as_view()),
    path("shared", Desk.as_view(required_scopes=["read:bikes", "write:rentals"], key_mode="any")),
    path("open", Desk.as_view(required_scopes=[], permission_classes=[HasScopes | AllowAny])),
    path("typo", Bikes.as_view(required_scopes=["read:bieks"])),
]

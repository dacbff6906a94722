"""The API's routes, served below /api/v1/ and /v1/."""

from django.urls import path

from apikeys.api.auth import AuthViewSet
from apikeys.api.keys import ApiKeyViewSet, MeViewSet
from apikeys.api.router import Router
from project import products
from project.reference.views import openapi
from webhooks.api.endpoints import EndpointViewSet
from webhooks.api.events import EventTypeViewSet, EventViewSet

router = Router()
router.register("me", MeViewSet, "me")
router.register("auth", AuthViewSet, "auth")
router.register("api_keys", ApiKeyViewSet, "api_key")
router.register("webhook_endpoints", EndpointViewSet, "webhook_endpoint")
router.register("events", EventViewSet, "event")
router.register("event_types", EventTypeViewSet, "event_type")
products.add_routes(router)

urlpatterns = [*router.urls, path("openapi.json", openapi)]

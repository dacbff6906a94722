"""The operator API's routes, served below /api/operator/v1/."""

from django.urls import path

from apikeys.api.router import Router
from project.operator_api.applications import ApplicationViewSet
from project.operator_api.audit import AuditViewSet
from project.operator_api.cities import CityViewSet
from project.operator_api.endpoints import CityEndpointViewSet
from project.operator_api.erasures import ErasureViewSet
from project.operator_api.events import CityEventViewSet
from project.operator_api.keys import CityKeyViewSet
from project.operator_api.plans import PlanViewSet
from project.operator_api.portal import PortalSessionViewSet
from project.operator_api.team import InvitationViewSet, MemberViewSet
from project.reference.views import operator_openapi

_CITY = "cities/(?P<slug>[^/]+)"

router = Router()
router.register("plans", PlanViewSet, "plan")
router.register("cities", CityViewSet, "city")
router.register(f"{_CITY}/applications", ApplicationViewSet, "application")
router.register(f"{_CITY}/api_keys", CityKeyViewSet, "api_key")
router.register(f"{_CITY}/webhook_endpoints", CityEndpointViewSet, "webhook_endpoint")
router.register(f"{_CITY}/members", MemberViewSet, "member")
router.register(f"{_CITY}/invitations", InvitationViewSet, "invitation")
router.register(f"{_CITY}/portal_sessions", PortalSessionViewSet, "portal_session")
router.register(f"{_CITY}/erasures", ErasureViewSet, "erasure")
router.register("events", CityEventViewSet, "event")
router.register("audit", AuditViewSet, "audit")

urlpatterns = [*router.urls, path("openapi.json", operator_openapi)]

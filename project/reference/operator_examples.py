"""Examples for the operator API's description, by the name of their schema. Tests check each, and run the requests."""

from typing import Any

from project.reference import examples
from project.reference.examples import CITY_ID, TIME, example_id

_PUBLIC = examples.EXAMPLES
_ID = "01a6f3c2-8e54-72b1-a4c0-7d93be61f508"
_IN_CITY = {"city": "musterstadt", "city_id": CITY_ID}
_PLAN = {"includes_api": True, "rate_limit": 6000, "products": None}
_CITY = {"name": "Musterstadt", "timezone": "Europe/Berlin", "plan": "Standard", "active": True}
_APPLICATION = {"name": "Billing", "contact_email": "it@example.org"}
_KEY = {**_PUBLIC["ApiKey"], "application": _ID, "application_name": "Billing"}
_INVITATION = {"email": "amt@example.org", "role": "administrator"}

PATH_EXAMPLES: dict[str, dict[str, Any]] = {"slug": {"example": "musterstadt"}, "name": {"example": "Standard"}}

EXAMPLES: dict[str, dict[str, Any]] = {
    **_PUBLIC,
    "PlanChange": _PLAN,
    "Plan": {"id": "Standard", "object": "plan", "name": "Standard", **_PLAN},
    "CityChange": _CITY,
    "City": {
        "id": CITY_ID,
        "object": "city",
        "slug": "musterstadt",
        **_CITY,
        "api": True,
        "api_override": None,
        "rate_limit": 6000,
        "rate_limit_override": None,
        "created_at": TIME,
    },
    "NewApplication": _APPLICATION,
    "PatchedApplicationChange": {"agreement_reference": "AVV 2027-014"},
    "Application": {
        "id": _ID,
        "object": "application",
        **_APPLICATION,
        "agreement_reference": "",
        "agreement_ends_at": None,
        "is_operator": False,
        "created_at": TIME,
    },
    "NewKey": {"application": _ID, "scopes": _KEY["scopes"]},
    "Successor": {"expires_at": None},
    "CityKey": _KEY,
    "CityKeyWithSecret": {**_KEY, "key": _PUBLIC["IssuedApiKey"]["key"]},
    "NewCityEndpoint": {**_PUBLIC["NewEndpoint"], "application": _ID},
    "CityEndpoint": {**_PUBLIC["Endpoint"], "application": _ID},
    "CityEndpointWithSecret": {**_PUBLIC["EndpointWithSecret"], "application": _ID},
    "PatchedRole": {"role": "administrator"},
    "Member": {"id": "17", "object": "member", **_INVITATION, "application": None, "created_at": TIME},
    "NewInvitation": _INVITATION,
    "Invitation": {
        "id": _ID,
        "object": "invitation",
        **_INVITATION,
        "application": None,
        "url": "https://api.example.org/account/invitation/…/",
        "expires_at": TIME,
    },
    "NewPortalSession": {**_INVITATION, "return_url": "https://app.example.org/settings"},
    "PortalSession": {
        "id": _ID,
        "object": "portal_session",
        **_INVITATION,
        "application": None,
        "return_url": "https://app.example.org/settings",
        "url": "https://api.example.org/account/portal/…/",
        "expires_at": TIME,
    },
    "NewErasure": {"subjects": ["cus_4Rt8pX"]},
    "Erasure": {"id": _ID, "object": "erasure", "events": 3, "created_at": TIME},
    "NewCityEvents": {"events": [{"city": "musterstadt", **_PUBLIC["NewEvent"]}]},
    "CityEvent": {**_PUBLIC["Event"], **_IN_CITY},
    "AuditEntry": {
        "id": example_id("aud"),
        "object": "audit_entry",
        "entry_id": _ID,
        **_IN_CITY,
        "created_at": TIME,
        "action": "city.changed",
        "channel": "api",
        "actor": "Backend (st_op_7b20d8463f9c1a7e)",
        "object_type": "tenants.municipality",
        "object_id": CITY_ID,
        "object_name": "Musterstadt",
        "before": {"is_active": False},
        "after": {"is_active": True},
    },
}

"""Examples for the API's description, by the name of their schema. Tests check each, and run the requests."""

from typing import Any

from project import products
from webhooks.events import catalog

TIME = "2027-03-04T09:15:00.000Z"
CITY_ID = "01a6f3c2-7b10-7e44-9c1d-5a2e8f0b6d37"


def example_id(prefix: str) -> str:
    return f"{prefix}_01a6f3c28e5472b1a4c07d93be61f508"


def _sample_type() -> dict[str, Any]:
    """As `GET event_types` gives it. The examples name only what this installation has, if it has any events."""
    known = catalog.sample_type()
    name = known.name if known else "thing.created"
    return {
        "id": name,
        "object": "event_type",
        "name": name,
        "catalog": known.catalog.name if known else "things",
        "description": str(known.description) if known else "A thing was created.",
        "scope": known.catalog.read_scope if known else "read:things",
        "publish_scope": known.catalog.write_scope if known else None,
        "personal_fields": list(known.catalog.personal_fields) if known else [],
        "live_only": False,
        "schema": known.schema if known else {"type": "object"},
        "example": dict(known.example) if known else {"id": "thing_1"},
    }


_EVENT_TYPE = _sample_type()
_TYPE, _SCOPE = _EVENT_TYPE["name"], _EVENT_TYPE["scope"]
_KEY = {"id": "3f9c1a7e5b20d846", "scopes": [_SCOPE, "read:webhooks", "write:webhooks"], "expires_at": None}
_LISTED_KEY = {
    **_KEY,
    "object": "api_key",
    "application": "Billing",
    "livemode": True,
    "allowed_networks": [],
    "status": "active",
    "created_at": TIME,
    "last_used_at": TIME,
    "revoked_at": None,
}
_NEW_ENDPOINT = {
    "url": "https://example.org/webhooks",
    "events": [f"{_TYPE.partition('.')[0]}.*"],
    "description": "Billing",
}
_ENDPOINT = {
    "id": example_id("we"),
    "object": "webhook_endpoint",
    **_NEW_ENDPOINT,
    "scopes": [_SCOPE],
    "profile": "timestamped",
    "filter": None,
    "ordered": False,
    "max_per_minute": None,
    "batch_size": 1,
    "template": None,
    "livemode": True,
    "status": "enabled",
    "status_reason": None,
    "headers": [],
    "auth": None,
    "client_certificate": None,
    "ca_certificate": None,
    "failing_since": None,
    "blocking_delivery_id": None,
    "previous_secret_expires_at": None,
    "created_at": TIME,
}
_ATTEMPT = {"started_at": TIME, "duration_ms": 42, "response_status": 204, "response_excerpt": "", "error": None}
_ATTEMPT |= {"batch_id": None, "batch_size": None}
_NEW_EVENT = {"type": _TYPE, "data": _EVENT_TYPE["example"]}

PARAMETERS: dict[str, dict[str, Any]] = products.for_reference("PARAMETERS")
"""By operation id. A required parameter without an example is an id that an earlier call gave."""

EXAMPLES: dict[str, dict[str, Any]] = {
    **products.for_reference("EXAMPLES"),
    "Me": {
        "id": _KEY["id"],
        "object": "me",
        "municipality": {"id": CITY_ID, "slug": "musterstadt", "name": "Musterstadt"},
        "application": {"name": "Billing", "agreement_ends_at": None},
        "key": {**_KEY, "effective_scopes": _KEY["scopes"]},
        "livemode": True,
        "entitled": True,
        "sender_addresses": ["192.0.2.10"],
    },
    "ApiKey": _LISTED_KEY,
    "IssuedApiKey": {**_LISTED_KEY, "last_used_at": None, "key": f"st_live_{_KEY['id']}_{'A' * 43}"},
    "KeyRevocation": {"reason": "Replaced by its successor"},
    "KeyRotation": {"expires_at": None},
    "NewEndpoint": _NEW_ENDPOINT,
    "PatchedEndpointChange": {"description": "Billing and refunds"},
    "Rotation": {"overlap_seconds": 86400},
    "Test": {},
    "Recovery": {"since": None},
    "Endpoint": _ENDPOINT,
    "EndpointWithSecret": {**_ENDPOINT, "secret": "whsec_" + "A" * 43 + "="},
    "Delivery": {
        "id": example_id("dlv"),
        "object": "delivery",
        "endpoint_id": example_id("we"),
        "event_id": example_id("evt"),
        "event_type": _TYPE,
        "status": "succeeded",
        "created_at": TIME,
        "next_attempt_at": None,
        "attempts": [_ATTEMPT],
    },
    "Check": {
        "id": example_id("we"),
        "object": "receiver_check",
        "status": "failed",
        "probes": [
            {"probe": "valid", "status": "passed", "should_accept": True, "accepted": True, "attempt": _ATTEMPT},
            {
                "probe": "wrong_signature",
                "status": "failed",
                "should_accept": False,
                "accepted": True,
                "attempt": _ATTEMPT,
            },
        ],
    },
    "NewEvent": _NEW_EVENT,
    "NewEvents": {"events": [_NEW_EVENT]},
    "Resend": {},
    "Event": {
        "id": example_id("evt"),
        "object": "event",
        "livemode": True,
        "created_at": TIME,
        "external_id": None,
        **_NEW_EVENT,
    },
    "EventType": _EVENT_TYPE,
}

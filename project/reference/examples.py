"""Examples for the API's description, by the name of their schema. Tests check each, and run the requests."""

from typing import Any

from project.transit.api.examples import BUS_EXAMPLES, BUS_PARAMETERS

TIME = "2027-03-04T09:15:00.000Z"
CITY_ID = "01a6f3c2-7b10-7e44-9c1d-5a2e8f0b6d37"


def example_id(prefix: str) -> str:
    return f"{prefix}_01a6f3c28e5472b1a4c07d93be61f508"


_KEY = {"id": "3f9c1a7e5b20d846", "scopes": ["read:charging", "read:webhooks", "write:webhooks"], "expires_at": None}
_NEW_ENDPOINT = {"url": "https://example.org/webhooks", "events": ["session.*"], "description": "Billing"}
_ENDPOINT = {
    "id": example_id("we"),
    "object": "webhook_endpoint",
    **_NEW_ENDPOINT,
    "scopes": ["read:charging"],
    "profile": "timestamped",
    "livemode": True,
    "status": "enabled",
    "status_reason": None,
    "headers": [],
    "failing_since": None,
    "previous_secret_expires_at": None,
    "created_at": TIME,
}
_ATTEMPT = {"started_at": TIME, "duration_ms": 42, "response_status": 204, "response_excerpt": "", "error": None}
_TYPE = "session.started"
_NEW_EVENT = {"type": _TYPE, "data": {"id": "ses_7Hq2kW", "object": "session", "state": "charging"}}

PARAMETERS: dict[str, dict[str, Any]] = {**BUS_PARAMETERS}
"""By operation id. A required parameter without an example is an id that an earlier call gave."""

EXAMPLES: dict[str, dict[str, Any]] = {
    **BUS_EXAMPLES,
    "Me": {
        "id": _KEY["id"],
        "object": "me",
        "municipality": {"id": CITY_ID, "slug": "musterstadt", "name": "Musterstadt"},
        "application": {"name": "Billing", "agreement_ends_at": None},
        "key": {**_KEY, "effective_scopes": _KEY["scopes"]},
        "livemode": True,
        "entitled": True,
    },
    "ApiKey": {
        **_KEY,
        "object": "api_key",
        "application": "Billing",
        "livemode": True,
        "status": "active",
        "created_at": TIME,
        "last_used_at": TIME,
        "revoked_at": None,
    },
    "NewEndpoint": _NEW_ENDPOINT,
    "PatchedEndpointChange": {"description": "Billing and refunds"},
    "Rotation": {"overlap_seconds": 86400},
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
    "EventType": {
        "id": _TYPE,
        "object": "event_type",
        "name": _TYPE,
        "catalog": "charging",
        "description": "The vehicle began to charge.",
        "scope": "read:charging",
        "publish_scope": "write:charging",
        "personal_fields": [],
        "live_only": False,
        "schema": {"type": "object", "required": ["id", "object"]},
        "example": _NEW_EVENT["data"],
    },
}

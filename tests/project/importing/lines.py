from tenants.context import all_cities
from tenants.isolation.policies import tenant_models
from tenants.models import Municipality, Plan

TOKEN, SECRET = "old-format-key-0123456789", "Geheim!2024 ä"
OWN_FORMAT = f"rb_live_00112233aabbccdd_{'x' * 43}"

CITY = {"object": "city", "slug": "altstadt", "name": "Altstadt"}
APPLICATION = {"object": "application", "city": "altstadt", "name": "Billing"}
KEY = {"object": "api_key", "city": "altstadt", "application": "Billing", "scopes": ["read:charging"], "key": TOKEN}
ENDPOINT = {
    "object": "webhook_endpoint",
    "city": "altstadt",
    "application": "Billing",
    "url": "https://example.org/in",
    "events": ["session.*"],
    "secret": SECRET,
}
LINES = [CITY, APPLICATION, KEY, ENDPOINT]


def everything():
    with all_cities():
        return {model: list(model.objects.order_by("pk").values()) for model in (Plan, Municipality, *tenant_models())}

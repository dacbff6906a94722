"""Run by `test_install` beside a client that was generated from the API's description."""

import sys

from client import AuthenticatedClient, models
from client.api.events import event_create, event_list
from client.api.me import me_retrieve
from client.api.trips import trip_retrieve
from client.api.webhook_endpoints import webhook_endpoint_create, webhook_endpoint_deliveries

client = AuthenticatedClient(sys.argv[1], token=sys.argv[2])
print(me_retrieve.sync(client=client).municipality.slug)

endpoint = webhook_endpoint_create.sync(client=client, body=models.NewEndpoint(url=f"{sys.argv[1]}/me"))
print(endpoint.secret.startswith("whsec_"))

event = models.NewEvent.from_dict({"type": "session.started", "data": {"id": "ses_1", "object": "session"}})
event_create.sync(client=client, body=event, idempotency_key="once")
print(event_list.sync(client=client, latest=True).data[0].type_)
print(webhook_endpoint_deliveries.sync(endpoint.id, client=client).data[0].event_type)
print(trip_retrieve.sync("unknown", client=client).error.code)

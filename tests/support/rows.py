"""One row of every model, so that the tests which walk all pages and routes have something to find.

To cover a new model, add a function here. Put `marker` into every text that a page or a route could show, and
`personal(marker)` into what viewers must not see. A page that needs a certain state needs a row in that state.
"""

from apikeys.applications import create_application
from apikeys.keys import issue_key
from tenants.accounts.invitations import invite
from tenants.cities import update_city
from tenants.context import city_context
from tests.support.factories import ACTOR, make_api
from tests.support.people import enrol, make_member
from tests.support.webhooks import SESSION, VENDOR_SCOPES, publish_in, subscribe

FILLERS = []


def fill(city, marker):
    """`marker` is made of lower-case letters. A city may be filled again with another."""
    with city_context(city):
        for filler in FILLERS:
            filler(city, marker)


def personal(marker):
    return f"personal{marker}"


@FILLERS.append
def people(city, marker):
    colleague = make_member(city, email=f"colleague@{marker}.example")
    enrol(colleague)
    invite(f"newcomer@{marker}.example", "viewer", actor=ACTOR)
    update_city(city, actor=ACTOR, name=f"Stadt {marker}")


@FILLERS.append
def access(city, marker):
    application = create_application(
        f"Application {marker}", actor=ACTOR, contact_email=f"it@{marker}.example", agreement_reference=f"AVV {marker}"
    )
    issue_key(application, [], actor=ACTOR)


@FILLERS.append
def webhooks(city, marker):
    api = make_api(city, *VENDOR_SCOPES, application=f"Application {marker}")
    subscribe(api, f"http://127.0.0.1:9/{marker}", description=f"Endpoint {marker}")
    publish_in(city, data={**SESSION, "note": marker})

"""The operator API's client against a real installation."""

import json
import pickle
from datetime import UTC, datetime, timedelta

import pytest

from stadttor_client import Operator, Refused, SecretNotShown, Unavailable
from tests.clients.support import origin_of
from tests.support import guides
from tests.support.receiver import answer, hang


def through_a_proxy_that_loses_the_first_answer(stadttor, receivers):
    def lose(handler):
        stadttor.forward(handler)
        handler.close_connection = True

    proxy = receivers(lambda handler: stadttor.forward(handler)(handler))
    proxy.script = [lose]
    return Operator(origin_of(proxy), stadttor.key)


def test_the_references_example_runs(stadttor):
    [example] = guides.blocks("python-client.md", "The operator API", "python")
    names = {"url": stadttor.url, "operator_key": stadttor.key}

    exec(example.replace("neustadt", "beispielstadt"), names)

    assert ("beispielstadt" in names["slugs"], names["key"][:8]) == (True, "st_live_")


def test_every_method_reaches_its_route(stadttor):
    operator, end = stadttor.operator, datetime.now(UTC).replace(microsecond=0) + timedelta(days=9)
    plan = operator.put_plan("Groß & gut?", rate_limit=77)
    city = stadttor.new_city(plan=plan["name"])
    application = operator.create_application(city, name="Billing")["id"]
    operator.update_application(city, application, contact_email="it@vendor.example")
    key = operator.create_key(city, application=application, scopes=["read:bikes"], expires_at=end)
    successor = operator.rotate_key(city, key["id"])
    operator.revoke_key(city, key["id"])
    endpoint = operator.create_endpoint(city, application=application, url="http://127.0.0.1:9/", events=["bike.*"])
    [event] = operator.publish([{"city": city, "type": "bike.rented", "data": {"id": "1"}}])
    operator.erase(city, ["1"])
    operator.invite(city, email="it@city.example", role="viewer")
    portal = operator.create_portal_session(city, email="it@city.example", role="viewer")

    assert portal["url"].startswith(stadttor.url)
    assert "Groß & gut?" in [one["name"] for one in operator.plans()]
    assert operator.city(city) in operator.cities()
    assert [one["contact_email"] for one in operator.applications(city)] == ["it@vendor.example"]
    assert datetime.fromisoformat(key["expires_at"]) == end
    assert {one["id"]: one["status"] for one in operator.keys(city)} == {
        key["id"]: "revoked",
        successor["id"]: "active",
    }
    assert [one["id"] for one in operator.endpoints(city)] == [endpoint["id"]]
    assert [one["id"] for one in stadttor.feed(city)] == [event["id"]]
    assert operator.request("DELETE", f"cities/{city}/webhook_endpoints/{endpoint['id']}") == {}
    assert list(operator.endpoints(city)) == []


def test_lists_are_followed_to_their_end(stadttor):
    operator, city = stadttor.operator, stadttor.new_city()
    start = list(operator.audit())[-1]["id"]
    names = {operator.create_application(city, name=f"App {number}")["name"] for number in range(55)}

    assert sorted(one["name"] for one in operator.applications(city)) == sorted(names)
    assert len(list(operator.each(f"cities/{city}/applications", limit=7))) == 55
    assert [entry["action"] for entry in operator.audit(after=start)] == ["application.created"] * 55


def test_a_refusal_names_its_field_and_survives_a_task_queue(stadttor):
    with pytest.raises(Refused, match="400 INVALID_REQUEST: timezone: ") as caught:
        stadttor.new_city(timezone="Mars/Olympus")

    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.status, error.code, list(error.details)) == (400, "INVALID_REQUEST", ["timezone"])
    assert error.request_id


def test_a_slug_cannot_reach_another_route(stadttor):
    city = stadttor.new_city()

    for slug in ("", "..", f"{city}/api_keys"):
        with pytest.raises(ValueError, match="cannot be a slug"):
            stadttor.operator.city(slug)
    with pytest.raises(Refused, match="404"):
        stadttor.operator.city(f"{city}?")


def test_a_post_whose_answer_is_lost_takes_effect_once(stadttor, receivers):
    city, operator = stadttor.new_city(), through_a_proxy_that_loses_the_first_answer(stadttor, receivers)

    [event] = operator.publish([{"city": city, "type": "bike.rented", "data": {"id": "1"}}])

    assert [one["id"] for one in stadttor.feed(city)] == [event["id"]]


def test_a_key_whose_answer_is_lost_is_named_so_that_it_can_be_rotated(stadttor, receivers):
    city, operator = stadttor.new_city(), through_a_proxy_that_loses_the_first_answer(stadttor, receivers)
    application = stadttor.operator.create_application(city, name="Billing")["id"]

    with pytest.raises(SecretNotShown, match="Rotate it") as caught:
        operator.create_key(city, application=application, scopes=["read:bikes"])

    assert [key["id"] for key in stadttor.operator.keys(city)] == [caught.value.object["id"]]
    assert operator.rotate_key(city, caught.value.object["id"])["key"]


def test_a_caller_can_repeat_a_call_with_its_own_idempotency_key(stadttor):
    city = stadttor.new_city()

    first, second = (stadttor.operator.create_application(city, name="App", idempotency_key="job-1") for _ in range(2))

    assert list(stadttor.operator.applications(city)) == [first] == [second]


def failure(status, **headers):
    return answer(status, json.dumps({"error": {"code": "CODE", "message": "The cause."}}).encode(), **headers)


@pytest.mark.parametrize(
    ("behaviour", "error", "message", "requests"),
    [
        (hang, Unavailable, "timed out", 2),
        (failure(503), Unavailable, "503 CODE: The cause", 2),
        (failure(429, Retry_After="1"), Refused, "429", 2),
        (failure(429, Retry_After="60"), Refused, "429", 1),
        (failure(409), Refused, "409", 1),
        (answer(200, b"<html>"), Unavailable, "not as Stadttor does", 1),
        (answer(307, Location="/elsewhere"), Unavailable, "307, but not as Stadttor does", 1),
    ],
)
def test_only_what_may_pass_is_repeated(receivers, behaviour, error, message, requests):
    server = receivers(behaviour)

    with pytest.raises(error, match=message):
        Operator(origin_of(server), "a-key", timeout=0.3 if behaviour is hang else 30, retries=1).publish([])

    assert len(server.wait_for(requests)) == requests


@pytest.mark.parametrize("url", ["", "api.example.org", "https://api.example.org/api/v1", "https://a:b@example.org"])
def test_a_wrong_address_is_refused_at_once(url):
    with pytest.raises(ValueError, match="no path and no login"):
        Operator(url, "a-key")

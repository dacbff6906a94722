import json
import re
import signal

import pytest
import standardwebhooks

from tests.support.factories import make_api
from tests.support.processes import Processes, free_port, wait_for
from tests.support.receiver import answer, hang
from tests.support.webhooks import SESSION, publish_in, send_due, subscribe
from webhooks.destinations.http.profiles import PROFILES, new_secret

DATA = {**SESSION, "place": "Görlitz 🚌", "big": 9007199254740993}


@pytest.fixture
def laptop(tmp_path):
    """An integrator's machine, which has no database."""
    (tmp_path / "laptop").mkdir()
    with Processes(tmp_path / "laptop", DATABASE_URL="nonsense") as processes:
        yield processes
    assert not (tmp_path / "laptop" / "data").exists()


def listen(laptop, web, api, *arguments):
    process = laptop.start("listen", "--url", web.url, *arguments, STADTTOR_API_KEY=api.token)
    wait_for(lambda: "Listening" in process.log.read_text() or process.poll() is not None)
    assert process.poll() is None, process.log.read_text()
    return process


def printed(process, count):
    def events():
        return [json.loads(line) for line in process.log.read_text().splitlines() if line.startswith("{")]

    wait_for(lambda: len(events()) >= count)
    return events()


def test_it_prints_new_events_or_all_and_outlasts_a_restart_of_the_server(processes, laptop, city, vendor):
    web = processes.listen()
    old = publish_in(city)
    from_now, from_start = listen(laptop, web, vendor), listen(laptop, web, vendor, "--after", "start")

    processes.kill(web)
    wait_for(lambda: "Trying again" in from_now.log.read_text())
    new = publish_in(city, data=DATA)
    processes.listen(port=int(web.url.rpartition(":")[2]))

    assert [(event["id"], event["data"]) for event in printed(from_now, 1)] == [(new.public_id, DATA)]
    assert [event["id"] for event in printed(from_start, 2)] == [old.public_id, new.public_id]
    from_now.send_signal(signal.SIGINT)
    assert from_now.wait() == 0


@pytest.mark.parametrize("profile", PROFILES)
def test_it_forwards_exactly_what_a_worker_sends(processes, laptop, city, vendor, receivers, settings, profile):
    settings.STADTTOR_BRAND = "Musterwerk"
    real, local = receivers(), receivers(answer(418))
    subscribe(vendor, real.url, profile=profile)
    web = processes.listen(STADTTOR_BRAND="Musterwerk")
    process = listen(laptop, web, vendor, "--forward-to", local.url, "--profile", profile)

    publish_in(city, data=DATA)
    send_due()

    [sent], [forwarded] = real.requests, local.wait_for(1)
    secret = re.search(r"whsec_\S+", process.log.read_text())[0]
    standardwebhooks.Webhook(secret).verify(forwarded.body, dict(forwarded.headers))
    assert forwarded.body == sent.body
    assert set(forwarded.headers) >= set(sent.headers)
    assert forwarded.headers["User-Agent"] == sent.headers["User-Agent"]
    wait_for(lambda: "session.started -> 418" in process.log.read_text())


def test_it_waits_for_a_receiver_that_is_restarting(processes, laptop, city, vendor, receiver):
    receiver.script.append(lambda handler: setattr(handler, "close_connection", True))
    listen(laptop, processes.listen(), vendor, "--forward-to", receiver.url)

    event = publish_in(city)

    assert [request.event_id for request in receiver.wait_for(2)] == [event.public_id] * 2


def test_with_a_state_file_it_repeats_until_taken_and_loses_nothing_to_a_kill(
    processes, laptop, city, vendor, receiver
):
    web, arguments = processes.listen(), ("--forward-to", receiver.url, "--state", "place.json")
    publish_in(city)
    laptop.kill(listen(laptop, web, vendor, *arguments))  # before it has seen any event
    first, second, third = (publish_in(city).public_id for _ in range(3))
    receiver.script += [answer(500), answer(204), hang]

    bridge = listen(laptop, web, vendor, *arguments)
    receiver.wait_for(3)
    laptop.kill(bridge)
    processes.kill(web)
    successor, secret = make_api(city, "read:charging"), new_secret()
    variables = {"STADTTOR_API_KEY": successor.token, "STADTTOR_SIGNING_SECRET": secret}
    bridge = laptop.start("listen", "--url", web.url, *arguments, "--after", "start", **variables)
    wait_for(lambda: "Trying again" in bridge.log.read_text())
    processes.listen(port=int(web.url.rpartition(":")[2]))

    assert [request.event_id for request in receiver.wait_for(5)] == [first, first, second, second, third]
    standardwebhooks.Webhook(secret).verify(receiver.requests[-1].body, dict(receiver.requests[-1].headers))
    assert secret not in bridge.log.read_text()
    wait_for(lambda: json.loads((laptop.folder / "place.json").read_text())["after"] == third)


def test_it_starts_with_the_servers_default_profile_and_a_state_file_keeps_it(
    processes, laptop, city, vendor, receiver
):
    arguments = ("--forward-to", receiver.url, "--state", "place.json")
    laptop.kill(listen(laptop, processes.listen(STADTTOR_DEFAULT_PROFILE="simple"), vendor, *arguments))
    listen(laptop, processes.listen(), vendor, *arguments)

    publish_in(city)

    assert "X-Signature" in receiver.wait_for(1)[0].headers


def test_a_state_file_that_cannot_be_used_is_named_and_left_alone(processes, laptop, vendor, other_city):
    web = processes.listen()
    (laptop.folder / "notes.txt").write_text("Not a state")
    (laptop.folder / "empty").touch()
    laptop.kill(listen(laptop, web, make_api(other_city, "read:charging"), "--state", "theirs"))
    listen(laptop, web, vendor, "--state", "empty")

    for file, cause in [
        ("notes.txt", "not a state file"),
        ("theirs", "another city or mode"),
        ("empty", "Another `stadttor listen`"),
        ("missing/place", "No such file"),
        (".", "not a file"),
    ]:
        result = laptop.run("listen", "--url", web.url, "--state", file, STADTTOR_API_KEY=vendor.token)

        [line] = result.stderr.splitlines()
        assert (result.returncode, cause in line) == (1, True), line
    assert (laptop.folder / "notes.txt").read_text() == "Not a state"


def test_mistakes_get_one_clear_line(processes, laptop, city, vendor):
    url = processes.listen().url

    for key, arguments, cause in [
        ("", ["--url", url], "STADTTOR_API_KEY"),
        ("wrong", ["--url", url], "UNAUTHENTICATED"),
        (make_api(city).token, ["--url", f"{url}/api/v1/"], "lacks the scope"),
        (vendor.token, ["--url", url, "--after", "evt_1"], "Not an id"),
        (vendor.token, ["--url", f"{url}/admin"], "Check --url"),
        (vendor.token, ["--url", f"http://127.0.0.1:{free_port()}"], "cannot be reached"),
        (vendor.token, ["--url", "127.0.0.1:8000"], "not a whole URL"),
    ]:
        result = laptop.run("listen", *arguments, STADTTOR_API_KEY=key)

        [line] = result.stderr.splitlines()
        assert (bool(result.returncode), cause in line, result.stdout) == (True, True, ""), line

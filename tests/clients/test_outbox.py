"""From the product's transaction to the city's feed, with real relays that are killed at the worst moments."""

import json
import textwrap

import pytest

from tests.clients.support import origin_of, output_of
from tests.support.processes import free_port, wait_for
from tests.support.receiver import answer

PRELUDE = """
import datetime, decimal, uuid
from django.db import transaction
from stadttor_client.django.models import OutboxEvent
from stadttor_client.django.outbox import publish

def rent(*ids, **data):
    for id in ids:
        publish(CITY, "bike.rented", {"id": str(id), **data})
"""


class Outbox:
    """The product's outbox, and a new city to publish for."""

    def __init__(self, stadttor, product):
        self.stadttor, self.product, self.city = stadttor, product, stadttor.new_city()

    def command(self, code):
        script = f"CITY = {self.city!r}{PRELUDE}{textwrap.dedent(code)}"
        return "shell", "-c", f"exec({script!r}, {{}})"

    def run(self, code):
        return output_of(self.product.run(*self.command(code)))

    def relay_once(self, **environment):
        return self.product.run("stadttor_relay", "--once", **environment)

    def counts(self):
        counts = self.product.json("stadttor_outbox")
        return counts["waiting"], counts["set_aside"]

    def arrived(self):
        return [event["data"]["id"] for event in self.stadttor.feed(self.city)]


@pytest.fixture
def outbox(stadttor, product):
    outbox = Outbox(stadttor, product)
    yield outbox
    for process in product.started:
        product.kill(process)
    outbox.run("OutboxEvent.objects.all().delete()")


@pytest.fixture
def proxy(stadttor, receivers):
    return receivers(lambda handler: stadttor.forward(handler)(handler))


def texts(numbers):
    return [str(number) for number in numbers]


def test_only_what_was_committed_arrives_and_as_it_was_published(outbox, stadttor):
    outbox.run("""
        with transaction.atomic():
            rent("rolled back")
            transaction.set_rollback(True)
        rent("kept", zone="Łódź 🚲", price=decimal.Decimal("1.10"), day=datetime.date(2027, 3, 4), a=uuid.UUID(int=1))
        when = datetime.datetime.fromisoformat("2027-01-01T10:00:00+01:00")
        for _ in range(2):
            publish(CITY, "bike.rented", {"id": "test"}, livemode=False, occurred_at=when, external_id="rental-1")
    """)

    assert output_of(outbox.relay_once()) == "Sent 3.\n"

    [live], [test] = stadttor.feed(outbox.city), stadttor.feed(outbox.city, livemode=False)
    assert list(live["data"].items()) == [
        ("id", "kept"),
        ("zone", "Łódź 🚲"),
        ("price", "1.10"),
        ("day", "2027-03-04"),
        ("a", "00000000-0000-0000-0000-000000000001"),
    ]
    assert (test["data"], test["created_at"]) == ({"id": "test"}, "2027-01-01T09:00:00.000Z")
    assert outbox.counts() == (0, 0)


def test_what_cannot_be_json_is_refused_in_the_callers_code(outbox):
    outbox.run("""
        from pytest import raises
        raises(TypeError, rent, 1, bike=object()).match("object cannot be sent")
        raises(ValueError, rent, 1, price=float("nan"))
        raises(TypeError, publish, 17, "bike.rented", {}).match("slug or id")
        raises(ValueError, publish, CITY, "bike.rented", {}, occurred_at=datetime.datetime.now()).match("time zone")
        assert not OutboxEvent.objects.exists()
    """)


def test_batches_are_bounded_by_count_and_by_size(outbox, proxy):
    outbox.run("""
        with transaction.atomic():
            rent(*range(501))
            rent(*range(501, 507), filler="x" * 240_000)
    """)

    output_of(outbox.relay_once(STADTTOR_URL=origin_of(proxy)))

    assert [len(request.json["events"]) for request in proxy.requests] == [500, 5, 2]
    assert outbox.arrived() == texts(range(507))


def test_forming_a_batch_of_large_events_does_not_read_all_that_wait(outbox):
    queries = outbox.run("""
        from django.db import connection
        from django.test.utils import CaptureQueriesContext
        from stadttor_client.django.relay import Relay

        rent(*range(25), note="x" * 100_000)
        with CaptureQueriesContext(connection) as queries:
            Relay(None, "default")._form_batch()
        print([query["sql"].rpartition("LIMIT ")[2] for query in queries if "LENGTH" in query["sql"]])
        OutboxEvent.objects.all().delete()
    """)

    assert queries.endswith("['20']\n")


def test_a_refused_event_is_set_aside_and_reported_and_the_rest_goes_on(outbox, stadttor, product):
    later = f"{outbox.city}-later"
    outbox.run(f"""
        rent(0)
        publish({later!r}, "bike.rented", {{"id": "early"}})
        rent(1)
        publish(CITY, "bike.unknown", {{}})
        publish(CITY, "bike.rented", {{"id": 5}})
        publish(CITY, "booking.created", {{}})
        rent(2)
        rent("nul", note="\\0")
        rent("surrogate", note="\\ud800")
        rent(3)
        rent("large", filler="x" * 300_000)
        rent("larger than a request", filler="x" * 9_000_000)
        rent(4)
    """)

    result = outbox.relay_once()

    assert (result.returncode, result.stdout, result.stderr.count("is set aside")) == (1, "Sent 5.\n", 8), result.stderr
    assert outbox.arrived() == texts(range(5))
    summary, *listed = output_of(product.run("stadttor_outbox")).splitlines()
    assert summary == "Waiting: 0. Set aside: 8."
    assert ["city:" in listed[0], "bike.unknown" in listed[1], "NUL" in listed[4]] == [True] * 3

    stadttor.operator.put_city(later, name="Later")
    hopeless = [line.split()[0] for line in listed[1:]]
    assert "Not among" in product.run("stadttor_outbox", "--discard", *hopeless, "9" * 30).stderr
    assert output_of(product.run("stadttor_outbox", "--discard", *hopeless)) == "Discarded: 7.\n"
    assert output_of(product.run("stadttor_outbox", "--retry")) == "Waiting again: 1.\n"
    assert output_of(outbox.relay_once()) == "Sent 1.\n"
    assert [event["data"] for event in stadttor.feed(later)] == [{"id": "early"}]


def test_a_fault_that_is_no_events_sets_nothing_aside(outbox, stadttor, receivers):
    outbox.run("rent(1, 2)")
    manager = stadttor.processes.json("issueoperatorkey", "Manager", "--scope", "manage")["key"]
    refusing = receivers(answer(400, json.dumps({"error": {"code": "INVALID_REQUEST", "message": "Host"}}).encode()))

    for environment, cause in [
        ({"STADTTOR_OPERATOR_KEY": "wrong"}, "401"),
        ({"STADTTOR_OPERATOR_KEY": manager}, "lacks the scope publish"),
        ({"STADTTOR_OPERATOR_KEY": ""}, "STADTTOR_OPERATOR_KEY"),
        ({"STADTTOR_URL": origin_of(refusing)}, "Host"),
        ({"STADTTOR_URL": f"http://127.0.0.1:{free_port()}"}, "did not answer"),
    ]:
        result = outbox.relay_once(**environment)
        assert (result.returncode, cause in result.stderr, result.stderr.count("\n")) == (1, True, 1), result.stderr

    assert outbox.counts() == (2, 0)


def test_a_proxy_that_limits_the_size_gets_smaller_batches(outbox, stadttor, receivers):
    def limit(handler):
        (answer(413, b"<html>") if len(handler.received.body) > 1000 else stadttor.forward(handler))(handler)

    outbox.run("rent(*range(20))")

    output_of(outbox.relay_once(STADTTOR_URL=origin_of(receivers(limit))))

    assert outbox.arrived() == texts(range(20))


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_relay_that_is_killed_during_a_request_loses_and_doubles_nothing(outbox, stadttor, product, proxy, is_stored):
    def kill_the_relay(handler):
        if is_stored:
            del handler.received.headers["Idempotency-Key"]  # as if the next relay came more than a day later
            stadttor.forward(handler)
        product.kill(relay)

    outbox.run("rent(0, 1, 2)")
    proxy.script = [kill_the_relay]
    relay = product.start("stadttor_relay", STADTTOR_URL=origin_of(proxy))
    wait_for(lambda: getattr(relay, "killed", False), 60)
    outbox.run("rent(3)")
    assert (outbox.counts(), len(outbox.arrived())) == ((4, 0), 3 if is_stored else 0)

    # With another key, as after a rotation
    output_of(outbox.relay_once(STADTTOR_OPERATOR_KEY=stadttor.key))

    assert outbox.arrived() == texts(range(4))


def test_stadttor_killed_before_its_answer_arrives_loses_and_doubles_nothing(outbox, stadttor, product, proxy):
    def kill_stadttor(handler):
        stadttor.forward(handler)
        stadttor.kill()
        handler.close_connection = True

    outbox.run("rent(0, 1, 2)")
    proxy.script = [kill_stadttor]
    relay = product.start("stadttor_relay", STADTTOR_URL=origin_of(proxy))
    try:
        wait_for(lambda: relay.log.read_text().count("Events wait in the outbox") >= 2, 60)
        outbox.run("rent(3)")
    finally:
        stadttor.kill()
        stadttor.start()

    wait_for(lambda: outbox.counts() == (0, 0), 60)
    assert outbox.arrived() == texts(range(4))


def test_several_relays_keep_each_publishers_order_while_they_and_stadttor_are_killed(outbox, stadttor, product):
    stop = product.folder / "stop"
    publishing = """
        import itertools, os, time
        for number in itertools.count():
            if os.path.exists("stop"):
                break
            with transaction.atomic():
                rent(f"{0}:{{2 * number}}", f"{0}:{{2 * number + 1}}")
            time.sleep(0.02)
        print("published", 2 * number)
    """
    publishers = {name: product.start(*outbox.command(publishing.format(name))) for name in "ab"}
    relays = [product.start("stadttor_relay") for _ in range(3)]

    def wait_for_more():
        before = len(outbox.arrived())
        wait_for(lambda: len(outbox.arrived()) > before + 40, 60)

    wait_for_more()
    product.kill(relays[0])
    wait_for_more()
    stadttor.kill()
    stadttor.start()
    wait_for_more()
    stop.touch()
    assert [publisher.wait(60) for publisher in publishers.values()] == [0, 0]
    wait_for(lambda: outbox.counts() == (0, 0), 60)

    arrived = outbox.arrived()
    for name, publisher in publishers.items():
        count = int(publisher.log.read_text().split()[-1])
        assert [id for id in arrived if id.startswith(name)] == [f"{name}:{number}" for number in range(count)]
    assert [relay.poll() for relay in relays[1:]] == [None, None]


@pytest.mark.postgresql
def test_a_transaction_that_commits_late_holds_up_nothing_and_is_not_missed(outbox):
    outbox.run("""
        from concurrent.futures import ThreadPoolExecutor
        from django.core.management import call_command
        with transaction.atomic(), ThreadPoolExecutor() as other:
            rent("late")
            other.submit(lambda: (rent("early"), call_command("stadttor_relay", once=True))).result()
        call_command("stadttor_relay", once=True)
    """)

    assert outbox.arrived() == ["early", "late"]


@pytest.mark.postgresql
def test_the_relay_outlives_its_database_connection(outbox, product):
    outbox.run("rent(0)")
    product.start("stadttor_relay")
    wait_for(outbox.arrived, 60)

    outbox.run("""
        from django.db import connection
        connection.cursor().execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
        rent(1)
    """)

    wait_for(lambda: outbox.arrived() == texts(range(2)), 60)

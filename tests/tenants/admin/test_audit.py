from datetime import UTC, datetime, timedelta

from django.utils.functional import Promise

from apikeys.applications import update_application
from apikeys.keys import issue_key
from tenants import audit
from tenants.admin.audit import value_label
from tenants.context import city_context
from tenants.ids import first_id_at
from tenants.models import AuditEntry
from tests.support.factories import ACTOR, make_application, make_key
from tests.support.receiver import answer
from tests.support.rows import fill
from tests.support.webhooks import deliveries_of, make_endpoint, publish_in, send_due
from webhooks.deliveries.resending import resend_event, retry_delivery
from webhooks.endpoints.editing import create_endpoint, delete_endpoint
from webhooks.models import Endpoint

LIST = "/admin/tenants/auditentry/"
GERMAN = {"Accept-Language": "de"}


def test_an_entry_reads_in_the_persons_language_and_the_citys_time(city, viewer):
    application = make_application(city, contact_email="old@vendor.example")
    with city_context(city):
        ends = datetime(2030, 7, 1, 10, tzinfo=UTC)
        values = {"agreement_reference": "AVV-7", "agreement_ends_at": ends, "contact_email": "new@vendor.example"}
        update_application(application, actor=ACTOR, **values)
        entry = AuditEntry.objects.latest("id")

    text = viewer.get(f"{LIST}{entry.pk}/change/", headers=GERMAN).text

    for expected in ("Anwendung geändert", "Kommandozeile", "AVV-7", "01.07.2030, 12:00:00", "(nicht protokolliert)"):
        assert expected in text
    assert "vendor.example" not in text


def test_an_entry_outlives_its_action_and_its_model(city, viewer):
    with city_context(city):
        entry = AuditEntry.objects.create(action="gone.done", object_type="gone.thing", after={"old_field": [1, True]})

    text = viewer.get(f"{LIST}{entry.pk}/change/").text

    assert all(expected in text for expected in ("gone.done", "Old field", "1, yes"))


def test_pages_follow_each_other_without_counting(city, viewer, django_assert_max_num_queries):
    with city_context(city):
        AuditEntry.objects.bulk_create(AuditEntry(action="city.changed") for _ in range(70))
        newest_first = list(AuditEntry.objects.order_by("-id"))

    with django_assert_max_num_queries(10) as queries:
        first = viewer.get(LIST).context["cl"]
    second = viewer.get(LIST + first.next_url).context["cl"]

    assert first.result_list + second.result_list == newest_first
    assert not second.next_url
    assert not any("COUNT(" in query["sql"] for query in queries)


def test_the_last_page_that_a_list_shows_says_that_there_is_more(city, viewer, monkeypatch):
    monkeypatch.setattr("tenants.admin.lists.LAST_PAGE", 2)
    with city_context(city):
        AuditEntry.objects.bulk_create(AuditEntry(action="city.changed") for _ in range(101))

    first, last = (viewer.get(LIST, {"p": page}).text for page in (1, 2))

    assert ["Next page" in text for text in (first, last)] == [True, False]
    assert ["more than this list can show" in text for text in (first, last)] == [False, True]


def test_the_filter_offers_every_action_and_finds_its_entries(city, viewer):
    changelist = viewer.get(LIST, {"action": "member.joined"}).context["cl"]

    offered = {name for name, _label in changelist.filter_specs[0].lookup_choices}
    assert offered == set(audit.labels) - audit.never_in_a_city
    assert [entry.object_name for entry in changelist.result_list] == [viewer.user.email]


def test_the_period_filter_leaves_out_older_entries(city, viewer):
    with city_context(city):
        old = AuditEntry.objects.create(id=first_id_at(datetime.now(UTC) - timedelta(days=8)), action="city.changed")

    found = {days: viewer.get(LIST, {"days": days}).context["cl"].result_list for days in (7, 30)}

    assert found[30] == [*found[7], old]


def test_a_search_reads_one_stretch_and_leads_on_to_the_next(city, viewer, monkeypatch):
    monkeypatch.setattr("tenants.admin.audit.SEARCHED_AT_ONCE", 4)
    with city_context(city):
        made = [AuditEntry.objects.create(action="city.changed", actor=name) for name in ["needle", "hay"] * 4]

    first = viewer.get(LIST, {"q": "needle", "action": "city.changed"})
    second = viewer.get(LIST + first.context["cl"].older_url)

    assert [page.context["cl"].result_list for page in (first, second)] == [[made[6], made[4]], [made[2], made[0]]]
    assert ["Search older entries" in page.text for page in (first, second)] == [True, False]
    assert ["Back to the newest" in page.text for page in (first, second)] == [False, True]
    assert 'name="id__lt"' not in second.text
    assert viewer.get(LIST, {"q": "needle", "id__lt": "junk"}).status_code == 302


def listed(client, url, **query):
    return [(entry.action, entry.object_id) for entry in client.get(url, query, follow=True).context["cl"].result_list]


def test_an_applications_history_and_a_search_for_it_include_its_keys_and_endpoints(city, viewer):
    application, other = make_application(city, "Ladenetz"), make_application(city, "Parkhaus")
    with city_context(city):
        key = issue_key(application, ["read:charging"], actor=ACTOR).key
        issue_key(other, ["read:charging"], actor=ACTOR)
        endpoint = create_endpoint(url="https://127.0.0.1/hook", application=application, actor=ACTOR)
        delete_endpoint(endpoint, actor=ACTOR)
        Endpoint.objects.all().delete()
        update_application(application, name="Ölstrom", actor=ACTOR)
    of_endpoint = [("endpoint.deleted", str(endpoint.pk)), ("endpoint.created", str(endpoint.pk))]
    everything = [
        ("application.changed", str(application.pk)),
        *of_endpoint,
        ("key.issued", key.pk),
        ("application.created", str(application.pk)),
    ]

    assert listed(viewer, f"/admin/apikeys/application/{application.pk}/history/") == everything
    assert listed(viewer, LIST, q="ölstrom") == everything
    assert listed(viewer, LIST, q=endpoint.public_id) == of_endpoint
    assert listed(viewer, f"/admin/apikeys/apikey/{key.pk}/history/") == [("key.issued", key.pk)]
    assert "Ölstrom" in viewer.get(LIST, {"action": "key.issued"}).text
    assert viewer.get(LIST, {"object_type": "apikeys.application", "object_id": "junk"}).status_code == 302


def test_an_applications_history_includes_deliveries_that_were_sent_again(city, viewer, receiver):
    application = make_key(city, "read:charging").key.application
    make_endpoint(city, receiver.url, application=application, scopes=["read:charging"])
    make_endpoint(city, receiver.url)
    receiver.script = [answer(503, Retry_After=600)] * 2
    publish_in(city)
    send_due()
    deliveries = deliveries_of(city)
    with city_context(city):
        [vendors] = [one for one in deliveries if one.endpoint.application_id]
        for delivery in deliveries:
            retry_delivery(delivery, actor=ACTOR)
        [copy] = resend_event(vendors.event, [vendors.endpoint], actor=ACTOR)

    history = listed(viewer, f"/admin/apikeys/application/{application.pk}/history/")

    of_deliveries = [entry for entry in history if entry[0].startswith("delivery.")]
    assert of_deliveries == [("delivery.resent", str(copy.pk)), ("delivery.retried", str(vendors.pk))]


def test_every_recorded_value_has_a_translated_label(city):
    fill(city, "mark")
    with city_context(city):
        recorded = {
            (entry.object_type, name) for entry in AuditEntry.objects.all() for name in entry.before | entry.after
        }

    assert ("apikeys.apikey", "predecessor") in recorded
    assert [pair for pair in sorted(recorded) if not isinstance(value_label(*pair), Promise)] == []

import pytest
from django.db import connection
from django.test import Client

from tenants.accounts import team
from tenants.context import all_cities, city_context
from tenants.errors import Conflict
from tenants.models import AuditEntry, IdentityProvider, Membership, SignInEntry
from tests.project.sso.conftest import GROUPS, PAGES, SingleSignOn, role_on
from tests.support.admin import entries_of, errors_of, in_admin, text_of
from tests.support.egress import OUTGOING, Proxy
from tests.support.factories import ACTOR
from tests.support.identity_provider import CLIENT_SECRET
from tests.support.people import PASSWORD, make_member

ADD = f"/admin/{PAGES}add/"


@pytest.mark.parametrize("ending", ["/", "/.well-known/openid-configuration"])
def test_the_issuer_may_be_pasted_in_its_usual_forms(administrator, provider, ending):
    administrator.post(ADD, provider.settings(issuer=f" {provider.issuer}{ending} ", scopes="email, groups"))

    with all_cities():
        assert IdentityProvider.objects.values_list("issuer", "scopes").get() == (
            provider.issuer,
            "openid email groups",
        )


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((404, b""), "HTTP 404"),
        ((302, b""), "HTTP 302"),
        ((200, b"<html>\xff"), "not JSON"),
        ((200, {"issuer": "x"}), "authorization_endpoint"),
        ({"issuer": "https://sso.example/{tenantid}/v2.0"}, "your own tenant ID"),
        ({"issuer": "https://sso.example/realms/other"}, "calls itself “https://sso.example/realms/other”"),
        ({"authorization_endpoint": "javascript:alert(1)"}, "http"),
    ],
)
def test_a_provider_that_cannot_work_is_not_saved_and_the_cause_is_named(administrator, provider, answer, cause):
    provider.answers["openid-configuration"] = (
        answer if isinstance(answer, tuple) else (200, provider.metadata | answer)
    )

    assert cause in errors_of(administrator.post(ADD, provider.settings()))["issuer"][0]


def test_requests_follow_the_address_rule_when_saving_and_when_signing_in(sso, settings):
    settings.STADTTOR_ALLOWED_NETWORKS = ()

    assert "issuer" in errors_of(sso.administrator.post(sso.page("edit"), sso.provider.settings()))
    assert sso.sign_in(groups=["IT"]).status_code == 403
    assert sso.provider.token_requests == []


def test_every_request_goes_through_the_egress_proxy(city, administrator, provider, settings, tmp_path, request):
    proxy = Proxy(tmp_path).start()
    request.addfinalizer(proxy.stop)
    settings.STADTTOR_EGRESS_PROXY = proxy.url

    page = SingleSignOn(city, administrator, provider, **GROUPS).sign_in(groups=["Rat"])

    assert (role_on(page), provider.callers) == ("viewer", [OUTGOING] * 3)


def test_the_secret_is_encrypted_never_shown_and_kept_by_an_empty_field(sso, city):
    form = sso.administrator.get(sso.page("edit"))
    before = sso.row

    sso.administrator.post(sso.page("edit"), entries_of(form) | {"issuer": "https://127.0.0.1/elsewhere"})

    assert (sso.row.client_secret, sso.row.issuer) == (CLIENT_SECRET, sso.provider.issuer)
    assert sso.row.administrator_groups == before.administrator_groups == ["IT", "Amt 10, Digitales"]
    sso.administrator.post(sso.page("edit"), sso.provider.settings(client_secret="s3cret, the next"))
    with city_context(city), connection.cursor() as cursor:
        cursor.execute("SELECT client_secret FROM tenants_identityprovider")
        assert "s3cret" not in f"{cursor.fetchall()} {list(AuditEntry.objects.values())} {form.text}"


def test_trying_it_shows_what_the_provider_says_and_signs_nobody_in(sso, city):
    page = sso.try_it(sso.administrator, email="<b>@x", preferred_username="<i>Test</i>", groups=["Rat", "Bauhof"])

    for shown in ("&lt;i&gt;Test&lt;/i&gt;", "subject-1", "Rat, Bauhof", "<dd>Viewer</dd>"):
        assert shown in page.text
    assert page.wsgi_request.user == sso.administrator.user
    with city_context(city):
        assert Membership.objects.count() == 1


def test_it_can_be_required_only_after_a_success_and_with_an_administrator_connected(sso):
    def try_to_require():
        return text_of(sso.administrator.post(sso.page("require"), follow=True))

    sso.administrator.post(sso.page("edit"), sso.provider.settings(client_secret="mistyped"))
    assert "HTTP 401, invalid_client" in text_of(sso.try_it(sso.administrator))
    assert "Try it first" in try_to_require()
    sso.administrator.post(sso.page("edit"), sso.provider.settings())
    sso.try_it(sso.administrator)
    assert "No administrator could sign in afterwards" in try_to_require()
    sso.connect(sso.administrator, "hers")
    sso.administrator.post(sso.page("edit"), sso.provider.settings(client_id="another"))
    assert "Try it first" in try_to_require()
    assert not sso.row.is_required


def test_once_it_is_required_passwords_stop_for_that_city_only(sso, city, other_city, viewer):
    make_member(other_city, email=viewer.user.email)
    sso.connect(sso.administrator, "the-administrator")
    assert viewer.user.email in text_of(sso.administrator.get(sso.page("require")))
    sso.require()
    fresh = Client()
    fresh.post("/admin/login/", {"username": viewer.user.email, "password": PASSWORD})

    for client in (viewer, fresh):
        page = client.get(in_admin(city, "tenants/auditentry/"), follow=True)
        assert (role_on(page), "requires single sign-on" in text_of(page)) == ("", True)
        assert client.post(sso.page("try")).url.startswith("/sso/city/astadt/")
        assert client.get(in_admin(other_city)).status_code == 200
    with all_cities():  # a password can only have been meant for another city, so this one is not told
        assert list(SignInEntry.objects.values_list("municipality", flat=True)) == [other_city.pk]
    assert role_on(sso.sign_in(sub="the-administrator")) == "administrator"


def test_while_it_is_required_the_client_id_and_the_last_connected_administrator_stay(sso, city):
    make_member(city, email="unconnected@astadt.example")
    sso.require()
    client = sso.sign_in(sub="the-administrator").client

    assert "client_id" in errors_of(client.post(sso.page("edit"), sso.provider.settings(client_id="typo", **GROUPS)))
    with city_context(city), pytest.raises(Conflict, match="last administrator"):
        team.remove_member(Membership.objects.exclude(subject="").get(), actor=ACTOR)


def test_the_operator_lets_a_locked_out_city_back_in(sso, city, operator):
    sso.require()
    sso.provider.answers["keys"] = 500, b""
    assert sso.sign_in(sub="the-administrator").status_code == 403

    operator.post(f"/operator/{PAGES}{sso.row.pk}/allow/")

    assert sso.administrator.get(in_admin(city)).status_code == 200
    with city_context(city):
        entry = AuditEntry.objects.latest("id")
    assert (entry.action, entry.actor) == ("identity_provider.made_optional", operator.user.email)


def test_removing_it_ends_its_sessions_and_the_members_who_have_no_password(sso, city):
    sso.require()
    clients = [sso.sign_in(groups=["IT"]).client, sso.sign_in(sub="the-administrator").client]

    clients[0].post(sso.page("remove"))

    assert [client.get(in_admin(city)).status_code for client in (*clients, sso.administrator)] == [302, 302, 200]
    with city_context(city):
        assert list(Membership.objects.values_list("user", "subject")) == [(sso.administrator.user.pk, "")]


def test_setting_it_up_again_revives_no_earlier_session(sso, city):
    sso.connect(sso.administrator, "hers")
    earlier = sso.sign_in(sub="hers").client
    sso.administrator.post(sso.page("remove"))

    again = SingleSignOn(city, sso.administrator, sso.provider)
    again.connect(sso.administrator, "hers")

    assert earlier.get(in_admin(city)).status_code == 302
    assert role_on(again.sign_in(sub="hers")) == "administrator"


def test_it_is_not_removed_while_no_administrator_has_a_password(sso, city):
    client = sso.sign_in(groups=["IT"]).client
    with city_context(city):
        team.remove_member(Membership.objects.get(subject=""), actor=ACTOR)

    assert "chooses a password" in str(errors_of(client.post(sso.page("remove"))))


def test_the_sign_in_page_leads_to_the_provider_and_then_to_the_page_that_was_wanted(sso, city, client):
    wanted = in_admin(city, "tenants/auditentry/?days=7")
    assert "/sso/?next=" in client.get(wanted, follow=True).text
    assert "city" in errors_of(client.post("/sso/", {"city": "bedorf"}))
    assert client.post("/sso/", {"city": "Astadt"}).url.startswith("/sso/city/astadt/")

    for asked, reached in ((wanted, wanted), ("https://elsewhere.example/admin/city/astadt/", in_admin(city))):
        start = client.get("/sso/", {"next": wanted}).url.partition("?")[0]
        back = sso.provider.authorize(client.post(start, {"next": asked}), groups=["Rat"])
        assert client.get(back).url == reached

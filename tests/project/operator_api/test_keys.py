"""Operator keys: what they open, and how they end."""

import shutil

import pytest
import requests
import time_machine
from django.db import IntegrityError, transaction
from django.test import Client

from apikeys.operator.keys import revoke_operator_key
from apikeys.operator.models import OperatorKey
from tenants.context import all_cities
from tests.support.admin import entries_of, text_of
from tests.support.factories import ACTOR, Api, error_of, in_days, make_key
from tests.support.installations import new_installation
from tests.support.operator_api import OperatorApi, make_operator_api

LIST = "/operator/apikeys/operatorkey/"


def test_each_kind_of_key_opens_only_its_own_api(backend, city):
    assert error_of(Api((None, backend.token)).get("me")) == (401, "UNAUTHENTICATED")
    assert error_of(OperatorApi(make_key(city)).get("cities")) == (401, "UNAUTHENTICATED")


def test_a_wrong_expired_or_revoked_key_gets_the_same_answer(backend):
    expiring, revoked = make_operator_api(expires_at=in_days(1)), make_operator_api()
    assert [api.get("cities").status_code for api in (expiring, revoked)] == [200, 200]
    revoke_operator_key(revoked.key, actor=ACTOR)

    with time_machine.travel(in_days(2)):
        answers = [api.get("cities") for api in (expiring, revoked, OperatorApi((None, backend.token[:-6] + "0" * 6)))]

    assert {(answer.status_code, answer.content) for answer in answers} == {(401, answers[0].content)}


def test_the_last_use_is_stamped_also_for_a_refused_request(db):
    api = make_operator_api("publish")
    for moment in (in_days(0), in_days(1)):
        with time_machine.travel(moment, tick=False):
            assert api.get("cities").status_code == 403

        assert abs(OperatorKey.objects.get().last_used_at - moment).total_seconds() < 0.001


def test_the_database_refuses_to_delete_a_key_or_undo_a_revocation(backend):
    revoke_operator_key(backend.key, actor=ACTOR)

    for change in (OperatorKey.objects.all().delete, lambda: OperatorKey.objects.update(revoked_at=None)):
        with pytest.raises(IntegrityError), all_cities(), transaction.atomic():
            change()


def test_the_operator_site_lists_and_revokes_it_and_never_shows_its_secret(operator):
    api = make_operator_api(expires_at=in_days(3))
    assert "never" in text_of(operator.get(LIST))
    assert "The operator key “Backend” expires" in text_of(operator.get("/operator/"))
    api.put("cities/neu", {"name": "Neustadt"})
    listed = text_of(operator.get(LIST))
    assert (str(api.key) in listed, "never" in listed, api.token[-43:] in listed) == (True, False, False)
    assert "City created" in text_of(operator.get("/operator/tenants/auditentry/", {"q": str(api.key)}))

    form = f"{LIST}{api.key.id}/revoke/"
    operator.post(form, {**entries_of(operator.get(form)), "reason": "Leaked"})

    assert api.get("cities").status_code == 401
    assert "Leaked" in text_of(operator.get(f"{LIST}{api.key.id}/change/"))
    assert "already revoked" in text_of(operator.get(form, follow=True))


def test_staff_and_strangers_cannot_revoke_it(backend, administrator):
    for client in (administrator, Client()):
        client.post(f"{LIST}{backend.key.id}/revoke/")

    assert backend.get("cities").status_code == 200


def test_the_commands_issue_and_revoke_it_and_a_restore_does_not_bring_it_back(installation, tmp_path):
    kept = installation.json("issueoperatorkey", "Relay", "--scope", "publish", "--expires", "2099-12-31")
    leaked = installation.json("issueoperatorkey", "Backend")
    installation.json("backup", tmp_path / "backup")
    assert installation.json("revokekey", leaked["key"]).items() >= {"id": leaked["id"], "status": "revoked"}.items()

    (tmp_path / "later").mkdir()
    with new_installation(tmp_path / "later") as later:
        shutil.copytree(tmp_path / "data", tmp_path / "later/data", ignore=shutil.ignore_patterns("*sqlite*"))
        assert later.json("restore", tmp_path / "backup")["repeated_from_journal"] == 1
        url = f"{later.listen().url}/api/operator/v1/cities"
        answers = [requests.get(url, headers={"Authorization": f"Bearer {one['key']}"}) for one in (kept, leaked)]

    assert [answer.status_code for answer in answers] == [403, 401]

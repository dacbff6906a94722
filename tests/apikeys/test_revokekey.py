from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from apikeys.operator.callers import identify_operator
from apikeys.operator.keys import issue_operator_key
from tests.support.admin import reloaded
from tests.support.factories import ACTOR, make_key

NAMES = {
    "id": lambda key, _token: key.id,
    "as the admin shows it": lambda key, _token: str(key),
    "whole, and pasted with its line end": lambda _key, token: f"{token}\r\n",
}


def revoke(*arguments):
    call_command("revokekey", *arguments, stdout=StringIO(), stderr=(remarks := StringIO()))
    return remarks.getvalue()


@pytest.mark.parametrize("name_of", NAMES.values(), ids=NAMES)
def test_a_citys_key_and_an_operator_key_are_revoked_by_each_of_their_names(city, name_of):
    (key, token), (operator_key, operator_token) = make_key(city), issue_operator_key("Leaked", actor=ACTOR)
    _kept, kept_token = issue_operator_key("Kept", actor=ACTOR)

    revoke(name_of(key, token))
    revoke(name_of(operator_key, operator_token), "--reason", "In a log")
    revoke(name_of(operator_key, operator_token), "--reason", "Again")

    operator_key.refresh_from_db()
    assert (reloaded(key).status, operator_key.revocation_reason) == ("revoked", "In a log")
    assert (identify_operator(operator_token), identify_operator(kept_token).name) == (None, "Kept")


def test_for_a_stolen_operator_key_it_says_what_stays_valid(db):
    key, token = issue_operator_key("Leaked", actor=ACTOR)

    assert "stay valid" in revoke(key.id, "--stolen")
    assert identify_operator(token) is None


def test_an_unknown_key_is_refused(db):
    with pytest.raises(CommandError, match="no key with that id"):
        revoke(f"st_op_{'0' * 16}")

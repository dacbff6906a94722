"""The operator's searches among all keys and people find what a look at every row would."""

import random

import pytest
from django.utils.text import smart_split, unescape_string_literal

from tenants.admin import search
from tests.support.factories import make_application, make_key
from tests.support.people import make_member


def found(operator, page, term):
    return {row.pk for row in operator.get(f"/operator/{page}/", {"q": term}).context["cl"].result_list}


def holding(texts, term):
    words = [unescape_string_literal(word) if word[0] == word[-1] == '"' else word for word in smart_split(term)]
    return {pk for pk, own in texts.items() if all(any(w.lower() in text.lower() for text in own) for w in words)}


def terms_for(texts):
    chance = random.Random(1)

    def piece(text):
        start = chance.randrange(len(text))
        return chance.choice([str, str.upper])(text[start : start + chance.randint(1, 9)])

    for own in texts.values():
        yield from (*own, own[0].upper(), f'"{own[-1]}"', piece(own[0]), f"{piece(own[0])} {piece(own[-1])}")
    yield from ("nothing", '""', "%")


@pytest.fixture(params=[1, search.FEW], ids=["many candidates", "few candidates"])
def few(request, monkeypatch):
    monkeypatch.setattr(search, "FEW", request.param)


def test_keys_are_found_by_any_part_of_their_id_or_application(few, city, other_city, operator):
    names = {city: ["Ölhafen Nord", "Cafe 100%"], other_city: ["Hafen Nord", "Facade"]}
    keys = [make_key(one, application=make_application(one, name=name)).key for one in names for name in names[one]]
    texts = {key.pk: (key.pk, key.application.name) for key in keys}

    for term in (*terms_for(texts), "öl", "nord hafen", "a"):
        assert found(operator, "apikeys/apikey", term) == holding(texts, term), term
    assert found(operator, "apikeys/apikey", str(keys[0])) == {keys[0].pk}


def test_people_are_found_by_any_part_of_their_address(few, city, other_city, operator):
    people = [(city, "amt@astadt.example"), (other_city, "amt@astadt.example"), (other_city, "it@bstadt.example")]
    for one, email in people:
        make_member(one, email=email)
    members = operator.get("/operator/tenants/membership/").context["cl"].result_list
    texts = {member.pk: (member.user.email,) for member in members}

    assert len(texts) == 3
    for term in terms_for(texts):
        assert found(operator, "tenants/membership", term) == holding(texts, term), term

"""A city's name and its short name."""

from importlib import import_module

import pytest
from django.apps import apps
from django.core.exceptions import ValidationError

from tenants.cities import find_city, update_city
from tenants.context import all_cities
from tenants.errors import Conflict
from tenants.models import Municipality
from tests.support.factories import ACTOR, make_city
from tests.support.operator_api import make_operator_api
from tests.support.threads import in_parallel


def test_no_city_gets_anothers_short_name_in_other_letters(city, other_city, operator):
    form = {"name": "Astadt", "slug": "ASTADT", "timezone": "UTC", "plan": city.plan_id}

    for page in ("add", f"{other_city.pk}/edit"):
        assert "“astadt” already exists" in operator.post(f"/operator/tenants/municipality/{page}/", form).text
    assert make_operator_api().put("cities/Astadt", {"name": "Astadt"}).status_code == 409
    assert update_city(city, actor=ACTOR, slug="Astadt").slug == "Astadt"


def test_of_two_spellings_at_once_only_one_becomes_a_city(transactional_db):
    make_city("with-the-plan")

    def create(number):
        try:
            return bool(make_city(["zell", "Zell"][number]))
        except Conflict:
            return False

    assert sorted(in_parallel(create, 2)) == [False, True]


def test_stored_cities_that_differ_only_in_case_can_still_be_changed(city, other_city):
    with all_cities():
        Municipality.objects.filter(pk=other_city.pk).update(slug="Astadt")

    assert not update_city(find_city("Astadt"), actor=ACTOR, slug="Astadt", is_active=False).is_active
    assert find_city("astadt").is_active


@pytest.mark.parametrize("name", ["A\r\nBcc: b@city.example", "A\tB", "\x1b[2J", "A\x85B", "A\u2028B", "\u202etdatsA"])
def test_a_name_with_a_control_character_is_refused_and_a_stored_one_is_mended(city, name):
    with pytest.raises(ValidationError, match="one line"):
        make_city("zell", name=name)
    with pytest.raises(ValidationError, match="one line"):
        update_city(city, actor=ACTOR, name=name)

    with all_cities():
        Municipality.objects.update(name=name)
        import_module("tenants.migrations.0014_city_names_in_one_line").replace_control_characters(apps, None)

    assert update_city(city, actor=ACTOR, is_active=False).name.isprintable()


def test_a_name_may_have_any_letter_and_the_spaces_and_hyphens_of_a_word_processor(db):
    name = "Cottbus/Chóśebuz\N{NO-BREAK SPACE}(Nieder\N{SOFT HYPHEN}lausitz)"

    assert make_city("cottbus", name=name).name == name

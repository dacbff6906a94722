import pytest
from hypothesis import given
from hypothesis import strategies as st

from tenants.models import Plan
from tests.support.factories import make_application

ODD = st.text("aAöÖßéÉ*?[]^-\\%_.( ", min_size=1, max_size=6)


@pytest.mark.parametrize("typed", ["öl", "ÖLHAFEN", "hafen süd"])
def test_an_admin_search_ignores_the_case_of_umlauts(city, viewer, typed):
    found = make_application(city, "Ölhafen SÜD")
    make_application(city, "Olhafen Sud")

    page = viewer.get("/admin/apikeys/application/", {"q": typed}, follow=True)

    assert page.context["cl"].result_list == [found]


@given(name=ODD, typed=ODD, is_part=st.booleans())
def test_every_other_character_stands_for_itself(db, name, typed, is_part):
    name += typed.lower() * is_part
    Plan.objects.update_or_create(pk=1, defaults={"name": name})

    assert Plan.objects.filter(name__icontains=typed).exists() == (typed.lower() in name.lower())

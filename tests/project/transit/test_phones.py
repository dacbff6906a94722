import pytest
from django.core.exceptions import ValidationError

from project.transit.bookings.phones import normalize


@pytest.mark.parametrize("text", ["8912345", "89 12345", "(30) 123456", "4989 12345", "4915112345678"])
def test_a_number_without_its_area_code_is_refused(text):
    with pytest.raises(ValidationError, match="Include the area code"):
        normalize(text)


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("(089) 12345", "+498912345"),
        ("(+49) 89 12345", "+498912345"),
        ("0043 664 1234567", "+436641234567"),
        ("15112345678", "+4915112345678"),
    ],
)
def test_a_number_that_can_mean_only_one_phone_is_accepted(text, number):
    assert normalize(text) == number

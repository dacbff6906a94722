from collections.abc import Callable, Mapping
from typing import Any

from django.core.exceptions import ValidationError

Checks = Mapping[str, Callable[[Any], Any]]


def check_each(values: Mapping[str, Any], checks: Checks) -> dict[str, Any]:
    """What each check makes of the value of its name, where there is one. All refusals are raised together."""
    checked, errors = {}, {}
    for name, check in checks.items():
        if name in values:
            try:
                checked[name] = check(values[name])
            except ValidationError as error:
                errors[name] = error.messages
    if errors:
        raise ValidationError(errors)
    return checked

from django import forms
from django.core.exceptions import ValidationError


def add_errors(form: forms.BaseForm, error: ValidationError) -> None:
    """Put each message at its field, or above the form where it has no such field."""
    for name, errors in error.update_error_dict({}).items():
        form.add_error(name if name in form.fields else None, ValidationError(errors))

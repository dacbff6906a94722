"""The forms for applications and keys."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils import timezone
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from apikeys import scopes
from apikeys.admin.display import scope_label, scope_labels
from apikeys.models import MODES, Application
from tenants.admin.display import with_help
from tenants.admin.products import sold_here
from tenants.admin.widgets import DateInput


def end_of(day: date) -> datetime:
    return datetime.combine(day, time.max, timezone.get_current_timezone())


class LastDayField(forms.DateField):
    """People name a day; access ends when that day does, in the city's zone."""

    widget = DateInput()

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, **options)

    def prepare_value(self, value: Any) -> Any:
        return timezone.localdate(value) if isinstance(value, datetime) else value

    def clean(self, value: Any) -> datetime | None:
        day: date | None = super().clean(value)
        if day is None:
            return None
        if not 2000 <= day.year < 3000:
            raise ValidationError(_("Check the year. For no end, leave this empty."))
        if self.initial and day == timezone.localdate(self.initial):
            return self.initial  # type: ignore[no-any-return] # a command may have set a time of day
        return end_of(day)


class ScopesField(forms.MultipleChoiceField):
    """Offers those of `names` that the city's plan includes, and those that are `held`, so that saving drops none."""

    widget = forms.CheckboxSelectMultiple

    def __init__(self, names: Iterable[str], held: Iterable[str] = (), **options: Any) -> None:
        offered = scopes.in_plan(names, sold_here()).union(held)
        by_subject = sorted(offered, key=lambda name: (name.partition(":")[2], name))
        super().__init__(choices=[(name, _explained(name)) for name in by_subject], **{"required": False, **options})


def _explained(name: str) -> str:
    scope = scopes.registry.get(name) or scopes.Scope(
        name, name, _("This scope has no effect, since its product is switched off.")
    )
    mark = format_html(' <span class="badge warning personal">{}</span>', _("Personal data")) if scope.personal else ""
    sentences = [scope.description]
    if scope.implies:
        sentences.append(_("Includes: %(scopes)s.") % {"scopes": scope_labels(scope.implies)})
    if name in scopes.publishing:
        sentences.append(_("Only the operator can grant this to a live key."))
    explanation = " ".join(map(str, sentences))
    return format_html('{}{}<span class="help">{} <code>{}</code></span>', scope.label, mark, explanation, name)


def mode_field() -> forms.Field:
    texts = {True: _("Works with the city's real data."), False: _("For trying things out, apart from real operation.")}
    return forms.TypedChoiceField(
        label=_("Mode"),
        choices=lambda: [(live, with_help(name, texts[live])) for live, name in MODES],
        coerce=lambda value: value == "True",
        initial=True,
        widget=forms.RadioSelect,
    )


class NetworksField(forms.CharField):
    """One a line. Lists are also pasted with commas, semicolons or spaces between them."""

    widget = forms.Textarea({"rows": 3, "spellcheck": "false"})

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return re.findall(r"[^\s,;]+", super().clean(value))


class ApplicationForm(forms.Form):
    name = forms.CharField(
        label=_("Name"), max_length=200, help_text=_("What you call this integration, such as “Mobility app”.")
    )
    contact_email = forms.EmailField(
        label=_("Contact e-mail"),
        max_length=254,
        required=False,
        help_text=_("Gets a mail before a key or the agreement ends, and when webhooks stop arriving."),
    )
    agreement_reference = forms.CharField(
        label=_("Data processing agreement"),
        max_length=200,
        required=False,
        help_text=_("Its file number or title. Without an agreement the application gets no personal data."),
    )
    agreement_ends_at = LastDayField(label=_("Last day of the agreement"))


class ExpiryForm(forms.Form):
    expires_at = LastDayField(
        label=_("Valid until"), help_text=_("Without a date, the key is valid until you revoke it.")
    )


class ScopesForm(ExpiryForm):
    """Ticking a personal-data scope brings up the question for the agreement, unless there is one."""

    allowed_networks = NetworksField(
        label=_("Allowed networks"),
        required=False,
        help_text=_(
            "The key then works only from these addresses. Ask the vendor for them, and enter one a line, "
            "such as 192.0.2.0/24. Without any, the key works from anywhere."
        ),
    )

    field_order = ["application", "livemode", "scopes", "agreement_reference", "agreement_ends_at", "expires_at"]

    class Media:
        css = {"all": ["apikeys/admin.css"]}

    def __init__(self, *args: Any, application: Application | None = None, held: Iterable[str] = (), **options: Any):
        super().__init__(*args, **options)
        self.owner, self.held = application, set(held)
        self.fields["scopes"] = ScopesField(
            scopes.registry,
            self.held,
            required=True,
            error_messages={"required": _("Tick at least one. A key without a scope can do nothing.")},
            label=_("What may this key do?"),
            help_text=_("Tick only what the vendor needs. You can change this later, and the key stays the same."),
            initial=list(held),
        )
        if not (application and application.has_agreement):
            self.fields["agreement_reference"] = forms.CharField(
                label=_("Data processing agreement"),
                max_length=200,
                required=False,
                help_text=_("Personal data needs one. Give its file number, unless the application has one already."),
            )
            self.fields["agreement_ends_at"] = LastDayField(label=_("Last day of the agreement"))
        self.order_fields(self.field_order)

    def clean_scopes(self) -> list[str]:
        """A scope that was unticked must not come back unseen because another includes it."""
        chosen: list[str] = self.cleaned_data["scopes"]
        for name in chosen:
            if unticked := self.held.intersection(scopes.complete([name], held=self.held)).difference(chosen):
                message = _("“%(scope)s” includes “%(included)s”. Untick both, or neither.")
                raise ValidationError(message % {"scope": scope_label(name), "included": scope_labels(unticked)})
        return chosen

    def clean(self) -> None:
        """Leaves in `agreement` what is to be entered on the application first."""
        values, self.agreement = self.cleaned_data, {}
        application, chosen = values.get("application", self.owner), set(values.get("scopes", ()))
        if not (application and scopes.any_personal(chosen)):
            return
        reference, end = values.get("agreement_reference"), values.get("agreement_ends_at")
        if application.has_agreement:
            if reference and reference != application.agreement_reference:
                message = _("The application already has the agreement “%(reference)s”. Leave this empty.")
                self.add_error("agreement_reference", message % {"reference": application.agreement_reference})
        elif end and end <= timezone.now():
            self.add_error("agreement_ends_at", _("The end date must lie in the future."))
        elif reference:
            self.agreement = {"agreement_reference": reference, "agreement_ends_at": end}
        elif scopes.any_personal(chosen - self.held):
            self.add_error("agreement_reference", _("Name the agreement, or untick the personal data."))


class IssueForm(ScopesForm):
    application = forms.ModelChoiceField(
        Application.objects.none(), label=_("Application"), empty_label=_("Please choose")
    )
    livemode = mode_field()


class ReasonForm(forms.Form):
    reason = forms.CharField(
        label=_("Reason"),
        max_length=500,
        required=False,
        help_text=_("Stays in the audit log with your name and the time. Do not enter personal data."),
    )

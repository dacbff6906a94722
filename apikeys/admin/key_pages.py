"""Issuing, changing, rotating, revoking and checking a key."""

import hmac
from collections.abc import Callable
from datetime import timedelta
from typing import Any, ClassVar, NamedTuple

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apikeys import keys
from apikeys.admin.display import why_refused
from apikeys.admin.forms import ExpiryForm, IssueForm, ReasonForm, ScopesForm
from apikeys.admin.ownership import OwnedAddition, OwnedChange, changeable_applications
from apikeys.applications import update_application
from apikeys.auth import tokens
from apikeys.models import ApiKey
from tenants.admin.dashboard import Panel
from tenants.admin.pages import ChangePage
from tenants.audit import Actor

RECENT_USE = timedelta(days=7)


def _show_key(page: ChangePage, issued: keys.IssuedKey) -> Any:
    call = f'curl -H "Authorization: Bearer {issued.token}" {page.request.build_absolute_uri("/api/v1/me")}'
    more = {"title": _("The new key"), "call": call, "docs_url": page.request.build_absolute_uri("/api/docs")}
    return page.show_secret(issued.token, issued.key, "apikeys/key_secret.html", **more)


class Issue(OwnedAddition):
    title = _("Issue key")
    intro = _("With a key, a vendor's software can do what you tick here, in this city only.")
    form_class = IssueForm

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not changeable_applications(self.request).exists():
            messages.info(request, _("Every key belongs to an application, so add one first."))
            return redirect("admin:apikeys_application_add")
        return super().get(request, *args, **kwargs)

    @transaction.atomic
    def perform(self, form: Any) -> Any:
        values, actor = form.cleaned_data, self.request.actor
        application = update_application(values["application"], actor=actor, **form.agreement)
        options = {name: values[name] for name in ("livemode", "expires_at")}
        return _show_key(self, keys.issue_key(application, values["scopes"], actor=actor, **options))


class Edit(OwnedChange):
    name = "edit"
    title = _("Change scopes and end date")
    button = _("Change")
    intro = _("The change holds at once. The vendor keeps the same key.")
    submit = _("Save")
    form_class = ScopesForm

    @classmethod
    def applies_to(cls, key: ApiKey) -> bool:
        return key.status == ApiKey.Status.ACTIVE

    def get_form(self, form_class: Any = None) -> Any:
        key = self.object
        form = ScopesForm(**self.get_form_kwargs(), application=key.application, held=key.scopes)
        form.fields["expires_at"].initial = key.expires_at
        return form

    @transaction.atomic
    def perform(self, form: Any) -> None:
        values, actor = form.cleaned_data, self.request.actor
        update_application(self.object.application, actor=actor, **form.agreement)
        keys.update_key(self.object, values["scopes"], expires_at=values["expires_at"], actor=actor)


class Rotate(OwnedChange):
    name = "rotate"
    title = _("Rotate key")
    intro = _(
        "You get a successor with the same scopes. The old key keeps working meanwhile, so nothing is interrupted. "
        "Revoke it once the vendor has switched."
    )
    submit = _("Issue successor")
    form_class = ExpiryForm

    @classmethod
    def applies_to(cls, key: ApiKey) -> bool:
        return not key.revoked_at and not key.successor

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        form.fields["expires_at"].label = _("Successor valid until")
        return form

    def perform(self, form: Any) -> Any:
        return _show_key(self, keys.rotate_key(self.object, actor=self.request.actor, **form.cleaned_data))


class Offer(NamedTuple):
    """A further choice when a key is revoked. `field(key)` is None where there is nothing to choose."""

    name: str
    field: Callable[[ApiKey], forms.Field | None]
    take_up: Callable[[Any, Actor], None]


def _recent_use(request: HttpRequest, key: ApiKey) -> dict[str, Any]:
    used = key.usage.last_used_at
    return {"key": key, "is_recent": used and used > timezone.now() - RECENT_USE}


class Revoke(OwnedChange):
    name = "revoke"
    title = _("Revoke key")
    button = _("Revoke")
    intro = _("The key stops working at once. This cannot be undone.")
    success = _("The key is revoked.")
    tone = "danger"
    form_class = ReasonForm
    notices: ClassVar[list[Panel]] = [Panel("apikeys/recent_use.html", _recent_use, 0)]
    offers: ClassVar[list[Offer]] = []

    @classmethod
    def applies_to(cls, key: ApiKey) -> bool:
        return not key.revoked_at

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        form.fields.update({offer.name: field for offer in self.offers if (field := offer.field(self.object))})
        return form

    @transaction.atomic
    def perform(self, form: Any) -> None:
        keys.revoke_key(self.object, actor=self.request.actor, reason=form.cleaned_data["reason"])
        for offer in self.offers:
            if chosen := form.cleaned_data.get(offer.name):
                offer.take_up(chosen, self.request.actor)


class DiagnosisForm(forms.Form):
    token = forms.CharField(
        label=_("The key as the vendor sends it"),
        help_text=_("It is only compared, and is not stored."),
        widget=forms.PasswordInput({"autocomplete": "off"}),
    )


class Diagnose(ChangePage):
    name = "diagnose"
    title = _("Why is a key refused?")
    intro = _("For safety, the API answers every unusable key with the same error 401. Here you learn the real reason.")
    submit = _("Check key")
    success = _("The API accepts this key. If the vendor still gets error 401, it is not arriving as a Bearer header.")
    per_object = False
    form_class = DiagnosisForm

    def perform(self, form: Any) -> ApiKey:
        token = form.cleaned_data["token"].removeprefix("Bearer ")
        if not (key_id := tokens.key_id_in(token)):
            raise ValidationError(_("This is not a whole key. Perhaps a part was lost, or added, in copying."))
        if not (key := ApiKey.objects.filter(pk=key_id).first()):
            raise ValidationError(_("This city has no key with the id %(id)s.") % {"id": key_id})
        if not hmac.compare_digest(key.digest, tokens.digest(token)):
            message = _("The key %(key)s exists, but this text differs from it. If the original is lost, rotate it.")
            raise ValidationError(message % {"key": key})
        if reason := why_refused(key, self.request.city):
            raise ValidationError(reason)
        return key

"""Issuing, changing, rotating, revoking and checking a key."""

from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Any, ClassVar, NamedTuple

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apikeys import keys
from apikeys.admin.display import origin_of, scopes_of, why_refused, why_refused_elsewhere
from apikeys.admin.forms import ExpiryForm, IssueForm, ReasonForm, ScopesForm, end_of
from apikeys.admin.ownership import (
    OPERATOR_ROTATES,
    UNCHANGED,
    OwnedAddition,
    OwnedChange,
    changeable_applications,
    may_rotate,
)
from apikeys.applications import update_application
from apikeys.auth import tokens
from apikeys.models import ApiKey
from apikeys.rotation import rotated_from
from tenants.admin.access import AdminRequest
from tenants.admin.dashboard import Panel
from tenants.admin.display import exact_time, with_help
from tenants.admin.integrators import is_open
from tenants.admin.pages import ChangePage
from tenants.audit import Actor
from tenants.isolation import context_of

RECENT_USE = timedelta(days=7)
_LONGEST_PROPOSAL = timedelta(days=3650)


def _show_key(page: ChangePage, issued: keys.IssuedKey) -> Any:
    call = f'curl -H "Authorization: Bearer {issued.token}" {page.request.build_absolute_uri("/api/v1/me")}'
    more = {"title": _("The new key"), "call": call, "docs_url": page.request.build_absolute_uri("/api/docs")}
    return page.show_secret(
        issued.token, issued.key, "apikeys/key_secret.html", refusal=why_refused(issued.key), **more
    )


class Issue(OwnedAddition):
    title = _("Issue key")
    intro = _("With a key, a vendor's software can do what you tick here, in this city only.")
    form_class = IssueForm

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not changeable_applications(self.request).exists():
            return self.without_application()
        return super().get(request, *args, **kwargs)

    def without_application(self) -> HttpResponse:
        messages.info(self.request, _("Every key belongs to an application, so add one first."))
        return redirect("admin:apikeys_application_add")

    @transaction.atomic
    def perform(self, form: Any) -> Any:
        values, actor = form.cleaned_data, self.request.actor
        options = {name: values[name] for name in ("livemode", "expires_at", "allowed_networks")}
        with context_of(values["application"]):  # the operator site is in no city
            application = update_application(values["application"], actor=actor, **form.agreement)
            return _show_key(self, keys.issue_key(application, values["scopes"], actor=actor, **options))


class Edit(OwnedChange):
    name = "edit"
    title = _("Change scopes, end date and networks")
    button = _("Change")
    intro = _("The change holds at once. The vendor keeps the same key.")
    submit = _("Save")
    form_class = ScopesForm

    @classmethod
    def applies_to(cls, key: ApiKey) -> bool:
        return key.status == ApiKey.Status.ACTIVE

    def why_not(self) -> StrOrPromise:
        return _("A revoked or expired key cannot be changed. Issue a new one.")

    def get_form(self, form_class: Any = None) -> Any:
        key = self.object
        form = ScopesForm(**self.get_form_kwargs(), application=key.application, held=key.scopes)
        form.fields["expires_at"].initial = key.expires_at
        form.fields["allowed_networks"].initial = key.allowed_networks
        return form

    @transaction.atomic
    def perform(self, form: Any) -> None:
        key, values, actor = self.object, form.cleaned_data, self.request.actor
        before = key.scopes, key.expires_at, key.allowed_networks
        update_application(key.application, actor=actor, **form.agreement)
        limits = {name: values[name] for name in ("expires_at", "allowed_networks")}
        keys.update_key(key, values["scopes"], actor=actor, **limits)
        if (key.scopes, key.expires_at, key.allowed_networks) == before and not form.agreement:
            self.success = UNCHANGED


def _succession(request: HttpRequest, key: ApiKey) -> dict[str, Any]:
    return {"key": key, "scopes": scopes_of(key)}


def _proposed_end(key: ApiKey) -> datetime | None:
    """The end of the day on which a successor has lived as long as the key was meant to."""
    if key.expires_at is None:
        return None
    lifetime = min(key.expires_at - key.created_at, _LONGEST_PROPOSAL)
    return end_of(timezone.localdate(max(key.expires_at, timezone.now() + lifetime)))


class Rotate(OwnedChange):
    name = "rotate"
    title = _("Rotate key")
    submit = _("Issue successor")
    form_class = ExpiryForm
    notices: ClassVar[list[Panel]] = [Panel("apikeys/succession.html", _succession, 0)]

    @classmethod
    def is_available(cls, request: AdminRequest, key: ApiKey) -> bool:
        return may_rotate(request, key) and not key.revoked_at and not key.successor

    def why_not(self) -> StrOrPromise:
        if self.object.revoked_at:
            return _("A revoked key has no successor. Issue a new one.")
        return _("This key already has a successor.") if self.object.successor else OPERATOR_ROTATES

    def shown_facts(self) -> dict[StrOrPromise, object]:
        key = self.object
        return {_("scopes"): key.scopes, _("valid until"): key.expires_at, _("allowed networks"): key.allowed_networks}

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        field = form.fields["expires_at"]
        field.label, field.initial = _("Successor valid until"), _proposed_end(self.object)
        if end := self.object.expires_at:
            text = _("The old key's end is %(time)s. Without a date, the successor is valid until you revoke it.")
            field.help_text = text % {"time": exact_time(end)}
        return form

    def perform(self, form: Any) -> Any:
        return _show_key(self, keys.rotate_key(self.object, actor=self.request.actor, **form.cleaned_data))


class Offer(NamedTuple):
    """A further choice when a key is revoked. `field(key)` is None where there is nothing to choose."""

    name: str
    field: Callable[[ApiKey], forms.Field | None]
    take_up: Callable[[Any, Actor], None]
    for_integrators: bool = False


def _offer_rotated_keys(key: ApiKey) -> forms.Field | None:
    if not (rotated := rotated_from(key)):
        return None
    return forms.ModelMultipleChoiceField(
        ApiKey.objects.filter(pk__in=[one.pk for one in rotated]).order_by("created_at", "id"),
        widget=forms.CheckboxSelectMultiple,
        required=False,
        label=_("Also revoke keys that were rotated from this one"),
        help_text=_("Tick them if the key may have been stolen. After an ordinary rotation, leave the successor."),
    )


def _revoke_rotated_keys(chosen: Iterable[ApiKey], actor: Actor) -> None:
    for key in chosen:
        keys.revoke_key(key, actor=actor, reason=gettext("Rotated from a key that may have been stolen"))


def _recent_use(request: HttpRequest, key: ApiKey) -> dict[str, Any]:
    used = key.usage.last_used_at
    return {"key": key, "is_recent": key.status == ApiKey.Status.ACTIVE and used and used > timezone.now() - RECENT_USE}


class Revoke(OwnedChange):
    name = "revoke"
    title = _("Revoke key")
    button = _("Revoke")
    intro = _("A revoked key never works again. This holds at once, and cannot be undone.")
    success = _("The key is revoked.")
    tone = "danger"
    for_integrators = True
    form_class = ReasonForm
    notices: ClassVar[list[Panel]] = [Panel("apikeys/recent_use.html", _recent_use, 0, for_integrators=True)]
    offers: ClassVar[list[Offer]] = [
        Offer("rotated_keys", _offer_rotated_keys, _revoke_rotated_keys, for_integrators=True)
    ]

    @classmethod
    def applies_to(cls, key: ApiKey) -> bool:
        return not key.revoked_at

    def why_not(self) -> StrOrPromise:
        return _("This key is already revoked, so nothing was changed.")

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)
        offers = [offer for offer in self.offers if is_open(self.request, offer)]
        form.fields.update({offer.name: field for offer in offers if (field := offer.field(self.object))})
        if rotated := form.fields.get("rotated_keys"):
            rotated.label_from_instance = lambda one: with_help(one, origin_of(self.request, one))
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
    success: StrOrPromise = _(
        "The API accepts this key. If the vendor still gets error 401, it is not arriving as a Bearer header."
    )
    per_object = False
    form_class = DiagnosisForm

    def perform(self, form: Any) -> ApiKey:
        token = form.cleaned_data["token"].removeprefix("Bearer ")
        if not (key := keys.find_key(token)):
            if key_id := tokens.key_id_in(token):
                raise ValidationError(_("This city has no key with the id %(id)s.") % {"id": key_id})
            message = _("This is not a whole key of this city. Perhaps a part was lost, or added, in copying.")
            raise ValidationError(message)
        if key.digest != tokens.digest(token):
            message = _("The key %(key)s exists, but this text differs from it. A lost key has to be replaced.")
            raise ValidationError(message % {"key": key})
        if reason := why_refused(key) or why_refused_elsewhere(key):
            raise ValidationError(reason)
        if key.allowed_networks:
            text = _("The API accepts this key, but only from these networks: %(networks)s.")
            self.success = text % {"networks": ", ".join(key.allowed_networks)}
        return key

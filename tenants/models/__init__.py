from tenants.models.cities import DeletedCity, Municipality, Plan, current_city, time_zones
from tenants.models.messages import QueuedMail, QueuedMessage
from tenants.models.people import Authenticator, Invitation, Membership, User
from tenants.models.records import AuditEntry, Installation, PastTotals, Submission, Subtotal
from tenants.models.sign_ins import IdentityProvider, PortalSession, SignInEntry

__all__ = [
    "AuditEntry",
    "Authenticator",
    "DeletedCity",
    "IdentityProvider",
    "Installation",
    "Invitation",
    "Membership",
    "Municipality",
    "PastTotals",
    "Plan",
    "PortalSession",
    "QueuedMail",
    "QueuedMessage",
    "SignInEntry",
    "Submission",
    "Subtotal",
    "User",
    "current_city",
    "time_zones",
]

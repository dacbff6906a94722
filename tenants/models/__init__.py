from tenants.models.cities import DeletedCity, Municipality, Plan, current_city, time_zones
from tenants.models.messages import QueuedMail, QueuedMessage
from tenants.models.people import Authenticator, Invitation, Membership, User
from tenants.models.records import AuditEntry, Installation, Submission, Subtotal

__all__ = [
    "AuditEntry",
    "Authenticator",
    "DeletedCity",
    "Installation",
    "Invitation",
    "Membership",
    "Municipality",
    "Plan",
    "QueuedMail",
    "QueuedMessage",
    "Submission",
    "Subtotal",
    "User",
    "current_city",
    "time_zones",
]

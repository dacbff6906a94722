from tenants.models.cities import Municipality, Plan, current_city, time_zones, validate_time_zone
from tenants.models.people import Authenticator, Invitation, Membership, User
from tenants.models.records import AuditEntry, Installation, QueuedMail, Submission

__all__ = [
    "AuditEntry",
    "Authenticator",
    "Installation",
    "Invitation",
    "Membership",
    "Municipality",
    "Plan",
    "QueuedMail",
    "Submission",
    "User",
    "current_city",
    "time_zones",
    "validate_time_zone",
]

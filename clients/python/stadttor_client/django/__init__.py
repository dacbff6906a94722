"""For an existing Django project: `rest_framework` guards its views, and `outbox` publishes its events."""

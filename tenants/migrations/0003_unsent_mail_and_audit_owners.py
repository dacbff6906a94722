import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0002_submission_answer"),
    ]

    operations = [
        migrations.AddField(
            model_name="auditentry",
            name="owner_id",
            field=models.UUIDField(help_text="The row whose history gathers its own entries and its parts'", null=True),
        ),
        migrations.AddField(
            model_name="queuedmail",
            name="expires_at",
            field=models.DateTimeField(help_text="When its link stops working", null=True),
        ),
        migrations.AddField(
            model_name="queuedmail",
            name="invitation",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.CASCADE, related_name="mails", to="tenants.invitation"
            ),
        ),
        migrations.AddField(
            model_name="queuedmail",
            name="is_refused",
            field=models.BooleanField(default=False, help_text="For good, so it only waits for someone to see that"),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                condition=models.Q(("owner_id__isnull", False)),
                fields=["municipality", "owner_id", "id"],
                name="audit_by_owner",
            ),
        ),
    ]

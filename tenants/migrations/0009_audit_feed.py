from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("tenants", "0008_plan_products"),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditFeed",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("last_position", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.AddField(
            model_name="auditentry",
            name="position",
            field=models.BigIntegerField(editable=False, help_text="Assigned after its commit", null=True),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(condition=models.Q(("position", None)), fields=["id"], name="audit_without_position"),
        ),
        migrations.AddIndex(
            model_name="auditentry",
            index=models.Index(
                condition=models.Q(("position__isnull", False)), fields=["position"], name="audit_by_position"
            ),
        ),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("apikeys", "0003_approved_scopes"),
    ]

    operations = [
        migrations.AddField(
            model_name="apikey",
            name="allowed_networks",
            field=models.JSONField(blank=True, default=list, verbose_name="allowed networks"),
        ),
        migrations.AddField(
            model_name="apikey",
            name="rotated_with",
            field=models.ForeignKey(
                blank=True,
                editable=False,
                help_text="The key that asked the API for this one. It need not be the predecessor.",
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="apikeys.apikey",
            ),
        ),
        migrations.AddField(
            model_name="keyusage",
            name="refused_address",
            field=models.TextField(db_default="", default="", help_text="From where; empty if that is unknown"),
        ),
        migrations.AddField(
            model_name="keyusage",
            name="refused_at",
            field=models.DateTimeField(help_text="When it last came from outside its allowed networks", null=True),
        ),
        migrations.AddConstraint(
            model_name="apikey",
            constraint=models.UniqueConstraint(fields=("digest",), name="one_key_per_digest"),
        ),
    ]

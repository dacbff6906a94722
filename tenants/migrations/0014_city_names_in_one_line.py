import re
from typing import Any

from django.db import migrations, models

import tenants.models.cities


def replace_control_characters(apps: Any, schema_editor: Any) -> None:
    """A city with a name that is not valid could not be changed in any other way either."""
    cities = apps.get_model("tenants", "Municipality")._base_manager
    for key, slug, name in cities.values_list("pk", "slug", "name"):
        cleaned = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+", " ", name)
        if cleaned != name:
            cities.filter(pk=key).update(name=cleaned.strip() or slug)


class Migration(migrations.Migration):
    dependencies = [("tenants", "0013_portal_session_operator_key")]

    operations = [
        migrations.AlterField(
            model_name="municipality",
            name="name",
            field=models.CharField(
                max_length=200, validators=[tenants.models.cities.validate_one_line], verbose_name="name"
            ),
        ),
        migrations.RunPython(replace_control_characters, migrations.RunPython.noop),
    ]

import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("apikeys", "0006_operator_requests_in_cities"),
        ("tenants", "0010_sign_ins"),
    ]

    operations = [
        migrations.AddField(
            model_name="invitation",
            name="application",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="apikeys.application",
                verbose_name="application",
            ),
        ),
        migrations.AddField(
            model_name="membership",
            name="application",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="apikeys.application",
                verbose_name="application",
            ),
        ),
        migrations.AddField(
            model_name="portalsession",
            name="application",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="apikeys.application",
                verbose_name="application",
            ),
        ),
        migrations.AlterField(
            model_name="invitation",
            name="role",
            field=models.CharField(
                choices=[("administrator", "Administrator"), ("viewer", "Viewer"), ("integrator", "Integrator")],
                max_length=20,
                verbose_name="role",
            ),
        ),
        migrations.AlterField(
            model_name="membership",
            name="role",
            field=models.CharField(
                choices=[("administrator", "Administrator"), ("viewer", "Viewer"), ("integrator", "Integrator")],
                max_length=20,
                verbose_name="role",
            ),
        ),
        migrations.AlterField(
            model_name="portalsession",
            name="role",
            field=models.CharField(
                choices=[("administrator", "Administrator"), ("viewer", "Viewer"), ("integrator", "Integrator")],
                max_length=20,
                verbose_name="role",
            ),
        ),
        migrations.AddConstraint(
            model_name="invitation",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("application__isnull", False), ("role", "integrator")),
                    models.Q(models.Q(("role", "integrator"), _negated=True), ("application__isnull", True)),
                    _connector="OR",
                ),
                name="invitation_application_fits_role",
            ),
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("application__isnull", False), ("role", "integrator")),
                    models.Q(models.Q(("role", "integrator"), _negated=True), ("application__isnull", True)),
                    _connector="OR",
                ),
                name="membership_application_fits_role",
            ),
        ),
        migrations.AddConstraint(
            model_name="portalsession",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("application__isnull", False), ("role", "integrator")),
                    models.Q(models.Q(("role", "integrator"), _negated=True), ("application__isnull", True)),
                    _connector="OR",
                ),
                name="portalsession_application_fits_role",
            ),
        ),
    ]

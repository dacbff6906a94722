import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import tenants.encryption
import tenants.ids
import tenants.isolation


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("apikeys", "0001_initial"),
        ("tenants", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Agency",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("code", models.CharField(max_length=255, verbose_name="id")),
                ("name", models.CharField(verbose_name="name")),
                ("url", models.CharField(verbose_name="website")),
                ("timezone", models.CharField(editable=False)),
                ("language", models.CharField(blank=True)),
                ("phone", models.CharField(blank=True, verbose_name="phone")),
                ("email", models.CharField(blank=True, verbose_name="e-mail")),
                ("fare_url", models.CharField(blank=True)),
                (
                    "municipality",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "verbose_name": "bus company",
                "verbose_name_plural": "bus companies",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Booking",
            fields=[
                ("id", models.UUIDField(default=tenants.ids.new_id, editable=False, primary_key=True, serialize=False)),
                (
                    "livemode",
                    models.BooleanField(choices=[(True, "Live"), (False, "Test")], default=True, verbose_name="mode"),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[("confirmed", "Confirmed"), ("cancelled", "Cancelled")],
                        default="confirmed",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                (
                    "flag",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("not_served", "The timetable no longer has this ride"),
                            ("rescheduled", "The departure time has changed"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "needs_attention",
                    models.BooleanField(default=False, help_text="Flagged, and the city has not dealt with it yet"),
                ),
                (
                    "sms_status",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("pending", "Waiting to be sent"),
                            ("sent", "Sent"),
                            ("failed", "Could not be sent"),
                            ("no_gateway", "None sent: no SMS gateway is set up"),
                            ("test_mode", "None sent: test booking"),
                        ],
                        max_length=10,
                        verbose_name="SMS",
                    ),
                ),
                ("date", models.DateField(verbose_name="day")),
                ("trip", models.CharField(max_length=255, verbose_name="trip")),
                ("line", models.CharField(max_length=255)),
                ("line_name", models.CharField(verbose_name="line")),
                ("from_stop", models.CharField(max_length=255)),
                ("from_name", models.CharField(verbose_name="from")),
                ("to_stop", models.CharField(max_length=255)),
                ("to_name", models.CharField(verbose_name="to")),
                ("timezone", models.CharField(max_length=64)),
                ("departure_at", models.DateTimeField(verbose_name="departure")),
                ("arrival_at", models.DateTimeField(blank=True, null=True, verbose_name="arrival")),
                ("pickup_time", models.DateTimeField(blank=True, help_text="As requested", null=True)),
                ("run", models.IntegerField()),
                ("from_position", models.PositiveIntegerField()),
                ("to_position", models.PositiveIntegerField()),
                ("occupied_until", models.DateTimeField()),
                (
                    "passengers",
                    models.PositiveSmallIntegerField(
                        default=1, validators=[django.core.validators.MinValueValidator(1)], verbose_name="passengers"
                    ),
                ),
                ("wheelchairs", models.PositiveSmallIntegerField(default=0, verbose_name="of them in a wheelchair")),
                ("name", tenants.encryption.EncryptedTextField(blank=True, verbose_name="name")),
                ("phone", tenants.encryption.EncryptedTextField(blank=True, verbose_name="phone")),
                (
                    "phone_digest",
                    models.CharField(blank=True, help_text="Finds a number; empty once erased", max_length=64),
                ),
                ("version", models.PositiveIntegerField(default=1)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="booked")),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("cancelled_at", models.DateTimeField(blank=True, null=True, verbose_name="cancelled")),
                (
                    "application",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="apikeys.application",
                        verbose_name="booked through",
                    ),
                ),
                (
                    "municipality",
                    models.ForeignKey(
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "verbose_name": "booking",
                "verbose_name_plural": "bookings",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Pattern",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("code", models.CharField(max_length=255, verbose_name="id")),
                (
                    "municipality",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="PrivacySettings",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "retention_days",
                    models.PositiveSmallIntegerField(
                        default=30,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(3650),
                        ],
                        verbose_name="days to keep names and phone numbers after the ride",
                    ),
                ),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "verbose_name": "passenger data",
                "verbose_name_plural": "passenger data",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="QueuedSms",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("next_attempt_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "announces",
                    models.CharField(choices=[("confirmed", "Confirmed"), ("cancelled", "Cancelled")], max_length=10),
                ),
                (
                    "booking",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="queued_sms", to="transit.booking"
                    ),
                ),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Service",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("code", models.CharField(max_length=255, verbose_name="id")),
                ("name", models.CharField(blank=True, verbose_name="name")),
                ("monday", models.BooleanField(default=False, verbose_name="Monday")),
                ("tuesday", models.BooleanField(default=False, verbose_name="Tuesday")),
                ("wednesday", models.BooleanField(default=False, verbose_name="Wednesday")),
                ("thursday", models.BooleanField(default=False, verbose_name="Thursday")),
                ("friday", models.BooleanField(default=False, verbose_name="Friday")),
                ("saturday", models.BooleanField(default=False, verbose_name="Saturday")),
                ("sunday", models.BooleanField(default=False, verbose_name="Sunday")),
                ("start_date", models.DateField(blank=True, null=True, verbose_name="first day")),
                ("end_date", models.DateField(blank=True, null=True, verbose_name="last day")),
                (
                    "municipality",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "verbose_name": "calendar",
                "verbose_name_plural": "calendars",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="BookingRule",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("code", models.CharField(max_length=255, verbose_name="id")),
                ("booking_type", models.PositiveSmallIntegerField()),
                ("min_minutes", models.PositiveIntegerField(null=True)),
                ("max_minutes", models.PositiveIntegerField(null=True)),
                ("last_day", models.PositiveIntegerField(null=True)),
                ("last_time", models.PositiveIntegerField(null=True)),
                ("start_day", models.PositiveIntegerField(null=True)),
                ("start_time", models.PositiveIntegerField(null=True)),
                ("message", models.CharField()),
                ("pickup_message", models.CharField()),
                ("drop_off_message", models.CharField()),
                ("phone", models.CharField()),
                ("info_url", models.CharField()),
                ("booking_url", models.CharField()),
                (
                    "municipality",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "service",
                    models.ForeignKey(
                        help_text="The days that count",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.service",
                    ),
                ),
            ],
            options={
                "verbose_name": "booking rule",
                "verbose_name_plural": "booking rules",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="StoredFile",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="FileChunk",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("content", models.BinaryField()),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="chunks", to="transit.storedfile"
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Timetable",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("is_current", models.BooleanField(default=False)),
                ("timezone", models.CharField(max_length=64)),
                ("revision", models.PositiveIntegerField(default=0, help_text="Rises with each change")),
                (
                    "reviewed_revision",
                    models.PositiveIntegerField(default=0, help_text="What the bookings were last checked against"),
                ),
                ("discard_after", models.DateTimeField(null=True)),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="StopGroup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("code", models.CharField(max_length=255, verbose_name="id")),
                ("name", models.CharField(verbose_name="name")),
                (
                    "municipality",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "timetable",
                    models.ForeignKey(
                        db_constraint=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.timetable",
                    ),
                ),
            ],
            options={
                "verbose_name": "service area",
                "verbose_name_plural": "service areas",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Stop",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("code", models.CharField(max_length=255, verbose_name="id")),
                ("name", models.CharField(verbose_name="name")),
                ("public_code", models.CharField(blank=True)),
                ("description", models.CharField(blank=True, verbose_name="description")),
                (
                    "latitude",
                    models.FloatField(
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(-90),
                            django.core.validators.MaxValueValidator(90),
                        ],
                        verbose_name="latitude",
                    ),
                ),
                (
                    "longitude",
                    models.FloatField(
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(-180),
                            django.core.validators.MaxValueValidator(180),
                        ],
                        verbose_name="longitude",
                    ),
                ),
                ("location_type", models.PositiveSmallIntegerField(default=0)),
                ("parent_code", models.CharField(blank=True)),
                ("platform", models.CharField(blank=True, verbose_name="platform")),
                (
                    "wheelchair_boarding",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Unknown"), (1, "Yes"), (2, "No")], default=0, verbose_name="wheelchair accessible"
                    ),
                ),
                ("url", models.CharField(blank=True)),
                (
                    "municipality",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "timetable",
                    models.ForeignKey(
                        db_constraint=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.timetable",
                    ),
                ),
            ],
            options={
                "verbose_name": "stop",
                "verbose_name_plural": "stops",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="ServiceDate",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("date", models.DateField()),
                ("exception_type", models.PositiveSmallIntegerField()),
                (
                    "municipality",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "service",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="dates",
                        to="transit.service",
                    ),
                ),
                (
                    "timetable",
                    models.ForeignKey(
                        db_constraint=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.timetable",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.AddField(
            model_name="service",
            name="timetable",
            field=models.ForeignKey(
                db_constraint=False,
                editable=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="transit.timetable",
            ),
        ),
        migrations.CreateModel(
            name="Publisher",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("name", models.CharField()),
                ("url", models.CharField()),
                ("language", models.CharField()),
                ("version", models.CharField()),
                ("contact_email", models.CharField()),
                ("contact_url", models.CharField()),
                (
                    "municipality",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "timetable",
                    models.ForeignKey(
                        db_constraint=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.timetable",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="PatternCall",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("sequence", models.PositiveIntegerField()),
                ("is_window", models.BooleanField()),
                ("is_exact", models.BooleanField()),
                ("pickup_type", models.PositiveSmallIntegerField()),
                ("drop_off_type", models.PositiveSmallIntegerField()),
                ("headsign", models.CharField()),
                (
                    "drop_off_rule",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.bookingrule",
                    ),
                ),
                (
                    "municipality",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "pattern",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="calls",
                        to="transit.pattern",
                    ),
                ),
                (
                    "pickup_rule",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.bookingrule",
                    ),
                ),
                (
                    "stop",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.stop",
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.stopgroup",
                    ),
                ),
                (
                    "timetable",
                    models.ForeignKey(
                        db_constraint=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.timetable",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.AddField(
            model_name="pattern",
            name="timetable",
            field=models.ForeignKey(
                db_constraint=False,
                editable=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="transit.timetable",
            ),
        ),
        migrations.CreateModel(
            name="Line",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("code", models.CharField(max_length=255, verbose_name="id")),
                ("short_name", models.CharField(blank=True, verbose_name="number")),
                ("long_name", models.CharField(blank=True, verbose_name="name")),
                ("description", models.CharField(blank=True, verbose_name="description")),
                ("route_type", models.PositiveSmallIntegerField(default=715)),
                ("url", models.CharField(blank=True)),
                ("color", models.CharField(blank=True)),
                ("text_color", models.CharField(blank=True)),
                ("sort_order", models.PositiveIntegerField(blank=True, null=True)),
                (
                    "on_demand",
                    models.BooleanField(default=False, editable=False, help_text="Derived from its type and its trips"),
                ),
                (
                    "agency",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.agency",
                        verbose_name="bus company",
                    ),
                ),
                (
                    "municipality",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "timetable",
                    models.ForeignKey(
                        db_constraint=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.timetable",
                    ),
                ),
            ],
            options={
                "verbose_name": "line",
                "verbose_name_plural": "lines",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="GroupMember",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "municipality",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "stop",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="memberships", to="transit.stop"
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="members", to="transit.stopgroup"
                    ),
                ),
                (
                    "timetable",
                    models.ForeignKey(
                        db_constraint=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.timetable",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="FeedUpload",
            fields=[
                ("id", models.UUIDField(default=tenants.ids.new_id, editable=False, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=255, verbose_name="file")),
                ("language", models.CharField(help_text="Of the report", max_length=10)),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("waiting", "Waiting"),
                            ("reading", "Being read"),
                            ("ready", "Ready for your review"),
                            ("failed", "Refused"),
                            ("applied", "Applied"),
                            ("discarded", "Discarded"),
                        ],
                        default="waiting",
                        max_length=10,
                        verbose_name="status",
                    ),
                ),
                ("percent", models.PositiveSmallIntegerField(default=0)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                (
                    "due_at",
                    models.DateTimeField(
                        default=django.utils.timezone.now, help_text="While it is read, the end of the worker's lease"
                    ),
                ),
                ("report", models.JSONField(blank=True, default=dict)),
                ("error", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="uploaded")),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "file",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="uploads",
                        to="transit.storedfile",
                    ),
                ),
                (
                    "timetable",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="transit.timetable",
                    ),
                ),
            ],
            options={
                "verbose_name": "timetable import",
                "verbose_name_plural": "timetable imports",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="FeedExport",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("revision", models.PositiveIntegerField()),
                ("digest", models.CharField(max_length=64)),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "file",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="exports", to="transit.storedfile"
                    ),
                ),
                (
                    "timetable",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="transit.timetable",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.AddField(
            model_name="bookingrule",
            name="timetable",
            field=models.ForeignKey(
                db_constraint=False,
                editable=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="transit.timetable",
            ),
        ),
        migrations.AddField(
            model_name="agency",
            name="timetable",
            field=models.ForeignKey(
                db_constraint=False,
                editable=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="transit.timetable",
            ),
        ),
        migrations.CreateModel(
            name="Trip",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("code", models.CharField(max_length=255, verbose_name="id")),
                ("headsign", models.CharField(blank=True, verbose_name="destination sign")),
                ("short_name", models.CharField(blank=True)),
                ("direction", models.PositiveSmallIntegerField(blank=True, null=True)),
                ("block", models.CharField(blank=True)),
                (
                    "wheelchair_accessible",
                    models.PositiveSmallIntegerField(
                        choices=[(0, "Unknown"), (1, "Yes"), (2, "No")], default=0, verbose_name="wheelchair accessible"
                    ),
                ),
                (
                    "bikes_allowed",
                    models.PositiveSmallIntegerField(choices=[(0, "Unknown"), (1, "Yes"), (2, "No")], default=0),
                ),
                ("times", models.JSONField(default=list, editable=False, verbose_name="times")),
                ("frequencies", models.JSONField(default=list, editable=False)),
                (
                    "line",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="trips",
                        to="transit.line",
                        verbose_name="line",
                    ),
                ),
                (
                    "municipality",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "pattern",
                    models.ForeignKey(
                        db_constraint=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="trips",
                        to="transit.pattern",
                    ),
                ),
                (
                    "service",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="trips",
                        to="transit.service",
                        verbose_name="calendar",
                    ),
                ),
                (
                    "timetable",
                    models.ForeignKey(
                        db_constraint=False,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="transit.timetable",
                    ),
                ),
            ],
            options={
                "verbose_name": "trip",
                "verbose_name_plural": "trips",
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Vehicle",
            fields=[
                ("id", models.UUIDField(default=tenants.ids.new_id, editable=False, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=200, verbose_name="name")),
                ("license_plate", models.CharField(blank=True, max_length=20, verbose_name="licence plate")),
                (
                    "external_id",
                    models.CharField(
                        blank=True,
                        help_text="For example in the dispatch software.",
                        max_length=200,
                        verbose_name="id in another system",
                    ),
                ),
                (
                    "seats",
                    models.PositiveSmallIntegerField(
                        default=8, validators=[django.core.validators.MaxValueValidator(500)], verbose_name="seats"
                    ),
                ),
                (
                    "wheelchair_places",
                    models.PositiveSmallIntegerField(
                        default=0,
                        validators=[django.core.validators.MaxValueValidator(500)],
                        verbose_name="wheelchair places",
                    ),
                ),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
            ],
            options={
                "verbose_name": "vehicle",
                "verbose_name_plural": "vehicles",
                "ordering": ["name"],
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="LineSettings",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("line_code", models.CharField(editable=False, max_length=255)),
                ("bookable", models.BooleanField(blank=True, null=True, verbose_name="bookable")),
                (
                    "notice_minutes",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="If empty, the timetable’s booking rule applies, or else 60 minutes.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(43200)],
                        verbose_name="notice in minutes",
                    ),
                ),
                (
                    "seats",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        help_text="If empty, the vehicle’s seats count, or else 8.",
                        null=True,
                        validators=[django.core.validators.MaxValueValidator(500)],
                        verbose_name="seats",
                    ),
                ),
                (
                    "municipality",
                    models.ForeignKey(
                        default=tenants.isolation.default_city,
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="tenants.municipality",
                        verbose_name="city",
                    ),
                ),
                (
                    "vehicle",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="assignments",
                        to="transit.vehicle",
                        verbose_name="vehicle",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "base_manager_name": "objects",
            },
        ),
        migrations.AddIndex(
            model_name="booking",
            index=models.Index(fields=["municipality", "livemode", "id"], name="bookings_by_age"),
        ),
        migrations.AddIndex(
            model_name="booking",
            index=models.Index(fields=["municipality", "livemode", "status", "id"], name="bookings_by_status"),
        ),
        migrations.AddIndex(
            model_name="booking",
            index=models.Index(fields=["municipality", "livemode", "date", "id"], name="bookings_by_day"),
        ),
        migrations.AddIndex(
            model_name="booking",
            index=models.Index(fields=["municipality", "date", "trip"], name="bookings_by_trip"),
        ),
        migrations.AddIndex(
            model_name="booking",
            index=models.Index(fields=["municipality", "updated_at"], name="bookings_by_change"),
        ),
        migrations.AddIndex(
            model_name="booking",
            index=models.Index(fields=["municipality", "departure_at"], name="bookings_by_departure"),
        ),
        migrations.AddIndex(
            model_name="booking",
            index=models.Index(fields=["municipality", "phone_digest"], name="bookings_by_phone"),
        ),
        migrations.AddIndex(
            model_name="booking",
            index=models.Index(
                condition=models.Q(("phone_digest__gt", "")),
                fields=["municipality", "occupied_until"],
                name="bookings_to_erase",
            ),
        ),
        migrations.AddConstraint(
            model_name="privacysettings",
            constraint=models.UniqueConstraint(fields=("municipality",), name="one_privacy_setting_per_city"),
        ),
        migrations.AddConstraint(
            model_name="timetable",
            constraint=models.UniqueConstraint(
                condition=models.Q(("is_current", True)), fields=("municipality",), name="one_current_timetable"
            ),
        ),
        migrations.AddConstraint(
            model_name="stopgroup",
            constraint=models.UniqueConstraint(fields=("timetable", "code"), name="one_stopgroup_per_code"),
        ),
        migrations.AddIndex(
            model_name="stop",
            index=models.Index(fields=["timetable", "parent_code"], name="stops_by_station"),
        ),
        migrations.AddIndex(
            model_name="stop",
            index=models.Index(fields=["timetable", "name", "code"], name="stops_by_name"),
        ),
        migrations.AddConstraint(
            model_name="stop",
            constraint=models.UniqueConstraint(fields=("timetable", "code"), name="one_stop_per_code"),
        ),
        migrations.AddConstraint(
            model_name="servicedate",
            constraint=models.UniqueConstraint(fields=("service", "date"), name="one_exception_per_date"),
        ),
        migrations.AddConstraint(
            model_name="service",
            constraint=models.UniqueConstraint(fields=("timetable", "code"), name="one_service_per_code"),
        ),
        migrations.AddIndex(
            model_name="patterncall",
            index=models.Index(condition=models.Q(("group__isnull", False)), fields=["group"], name="calls_by_group"),
        ),
        migrations.AddIndex(
            model_name="patterncall",
            index=models.Index(
                condition=models.Q(("pickup_rule__isnull", False)), fields=["pickup_rule"], name="calls_by_pickup_rule"
            ),
        ),
        migrations.AddIndex(
            model_name="patterncall",
            index=models.Index(
                condition=models.Q(("drop_off_rule__isnull", False)),
                fields=["drop_off_rule"],
                name="calls_by_drop_off_rule",
            ),
        ),
        migrations.AddConstraint(
            model_name="pattern",
            constraint=models.UniqueConstraint(fields=("timetable", "code"), name="one_pattern_per_code"),
        ),
        migrations.AddConstraint(
            model_name="line",
            constraint=models.UniqueConstraint(fields=("timetable", "code"), name="one_line_per_code"),
        ),
        migrations.AddConstraint(
            model_name="feedexport",
            constraint=models.UniqueConstraint(fields=("timetable", "revision"), name="one_export_per_revision"),
        ),
        migrations.AddConstraint(
            model_name="bookingrule",
            constraint=models.UniqueConstraint(fields=("timetable", "code"), name="one_bookingrule_per_code"),
        ),
        migrations.AddConstraint(
            model_name="agency",
            constraint=models.UniqueConstraint(fields=("timetable", "code"), name="one_agency_per_code"),
        ),
        migrations.AddConstraint(
            model_name="trip",
            constraint=models.UniqueConstraint(fields=("timetable", "code"), name="one_trip_per_code"),
        ),
        migrations.AddConstraint(
            model_name="linesettings",
            constraint=models.UniqueConstraint(fields=("municipality", "line_code"), name="one_setting_per_line"),
        ),
    ]

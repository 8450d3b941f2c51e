import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("intents", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Tally",
            fields=[
                (
                    "actor",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("waiting", models.JSONField(default=dict)),
                ("windows", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Action",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uuid", models.UUIDField(default=uuid.uuid4, unique=True)),
                ("agent", models.CharField(max_length=128)),
                ("action_id", models.CharField(max_length=128)),
                ("operation", models.CharField(max_length=200)),
                ("resource", models.TextField(blank=True)),
                ("resources", models.JSONField(default=list)),
                ("connection", models.CharField(blank=True, max_length=128)),
                ("envelope_text", models.TextField()),
                ("definition_text", models.TextField()),
                ("sent_digest", models.CharField(max_length=64)),
                ("digest", models.CharField(max_length=64)),
                ("verdict", models.CharField(max_length=8)),
                ("findings", models.JSONField(default=list)),
                ("policies", models.JSONField(default=dict)),
                ("review_specs", models.JSONField(default=list)),
                ("spends", models.JSONField(null=True)),
                ("totals_seen", models.JSONField(default=dict)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("proposed", "Proposed"),
                            ("validated", "Validated"),
                            ("approved", "Approved"),
                            ("executing", "Executing"),
                            ("succeeded", "Succeeded"),
                            ("failed", "Failed"),
                            ("unknown", "Unknown"),
                            ("denied", "Denied"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("cancelled", "Cancelled"),
                        ],
                        max_length=16,
                    ),
                ),
                ("reason_code", models.CharField(blank=True, max_length=32)),
                ("reason_message", models.TextField(blank=True)),
                ("result_text", models.TextField(default="null")),
                ("claim_digest", models.CharField(blank=True, max_length=64)),
                ("attempts", models.PositiveSmallIntegerField(default=0)),
                ("receipt", models.CharField(blank=True, max_length=200)),
                ("lease_until", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                ("escalates_at", models.DateTimeField(null=True)),
                ("escalated_at", models.DateTimeField(null=True)),
                ("decided_at", models.DateTimeField(null=True)),
                ("started_at", models.DateTimeField(null=True)),
                ("finished_at", models.DateTimeField(null=True)),
                ("pruned_at", models.DateTimeField(null=True)),
                (
                    "actor",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "replaces",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="replacement",
                        to="actions.action",
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="actions",
                        to="intents.session",
                    ),
                ),
            ],
            options={
                "permissions": [("settle_action", "Can settle any unknown outcome")],
            },
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("terms_text", models.TextField()),
                ("left", models.PositiveIntegerField()),
                ("expires_at", models.DateTimeField()),
                ("revoked_by", models.CharField(blank=True, max_length=200)),
                (
                    "origin",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT, related_name="given", to="actions.action"
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="grants",
                        to="intents.session",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="action",
            name="grant",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="actions.grant",
            ),
        ),
        migrations.CreateModel(
            name="RejectedResource",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=64)),
                (
                    "action",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="actions.action"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TrustedId",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                (
                    "action",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="actions.action"
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="intents.session",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Audience",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("group", models.CharField(max_length=150)),
                (
                    "action",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="audience",
                        to="actions.action",
                    ),
                ),
                (
                    "session",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="intents.session",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["session", "group"], name="actions_aud_session_a67943_idx")],
                "constraints": [
                    models.UniqueConstraint(fields=("group", "action"), name="one_audience_each")
                ],
            },
        ),
        migrations.CreateModel(
            name="Decision",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "choice",
                    models.CharField(
                        choices=[("approve", "Approve"), ("reject", "Reject"), ("settle", "Settle")],
                        max_length=8,
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("comment", models.TextField(blank=True)),
                ("terms_text", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                (
                    "action",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="decisions",
                        to="actions.action",
                    ),
                ),
                (
                    "person",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("action", "person", "choice"), name="one_vote_each")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)), fields=["due_at"], name="action_due"
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(fields=["session", "id"], name="actions_act_session_40c49f_idx"),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(fields=["actor", "id"], name="actions_act_actor_i_93f19d_idx"),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(fields=["session", "state"], name="actions_act_session_04311d_idx"),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(fields=["state", "updated_at"], name="actions_act_state_32761d_idx"),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("review_specs", []), _negated=True),
                fields=["state", "updated_at"],
                name="action_cards",
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("reason_code", "settled")), fields=["id"], name="action_settled"
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("pruned_at", None)), fields=["finished_at"], name="action_unpruned"
            ),
        ),
        migrations.AddIndex(
            model_name="action",
            index=models.Index(
                condition=models.Q(("spends__isnull", False)),
                fields=["actor", "started_at"],
                name="action_spends",
            ),
        ),
        migrations.AddConstraint(
            model_name="action",
            constraint=models.UniqueConstraint(fields=("agent", "actor", "action_id"), name="one_action_id"),
        ),
        migrations.AddIndex(
            model_name="rejectedresource",
            index=models.Index(fields=["key", "-action"], name="rejected_resource"),
        ),
        migrations.AddConstraint(
            model_name="trustedid",
            constraint=models.UniqueConstraint(fields=("session", "digest"), name="one_trusted_id"),
        ),
    ]

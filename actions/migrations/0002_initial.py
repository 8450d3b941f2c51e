import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("actions", "0001_initial"),
        ("intents", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="action",
            name="session",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="actions",
                to="intents.session",
            ),
        ),
        migrations.AddField(
            model_name="audience",
            name="action",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="audience", to="actions.action"
            ),
        ),
        migrations.AddField(
            model_name="audience",
            name="session",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="intents.session",
            ),
        ),
        migrations.AddField(
            model_name="decision",
            name="action",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="decisions", to="actions.action"
            ),
        ),
        migrations.AddField(
            model_name="decision",
            name="person",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.AddField(
            model_name="grant",
            name="origin",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT, related_name="given", to="actions.action"
            ),
        ),
        migrations.AddField(
            model_name="grant",
            name="session",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="grants", to="intents.session"
            ),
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
        migrations.AddField(
            model_name="rejectedresource",
            name="action",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="actions.action"
            ),
        ),
        migrations.AddField(
            model_name="trustedid",
            name="action",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="actions.action"
            ),
        ),
        migrations.AddField(
            model_name="trustedid",
            name="session",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="intents.session",
            ),
        ),
        migrations.AddIndex(
            model_name="audience",
            index=models.Index(fields=["session", "group"], name="actions_aud_session_a67943_idx"),
        ),
        migrations.AddConstraint(
            model_name="audience",
            constraint=models.UniqueConstraint(fields=("group", "action"), name="one_audience_each"),
        ),
        migrations.AddConstraint(
            model_name="decision",
            constraint=models.UniqueConstraint(fields=("action", "person", "choice"), name="one_vote_each"),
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

import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import intents.models.agents
import intents.models.fields


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=128, unique=True, validators=[intents.models.fields.check_name]
                    ),
                ),
                ("description", models.TextField(blank=True)),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Connection",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=128, unique=True, validators=[intents.models.fields.check_name]
                    ),
                ),
                (
                    "type",
                    models.CharField(
                        choices=[("http", "HTTP"), ("git", "git"), ("mcp", "MCP")], max_length=8
                    ),
                ),
                (
                    "url",
                    models.CharField(
                        blank=True,
                        help_text="A base URL, an MCP endpoint or any git remote.",
                        max_length=2000,
                        verbose_name="URL",
                    ),
                ),
                (
                    "branch",
                    models.CharField(
                        blank=True, help_text="For git. Left empty, it is main.", max_length=200
                    ),
                ),
                (
                    "timeout",
                    intents.models.fields.SecondsField(
                        default=30, help_text="For one attempt, from start to finish."
                    ),
                ),
                (
                    "credential",
                    models.CharField(
                        blank=True,
                        help_text="The SAYSO_CREDENTIAL_* variable that holds the Authorization header.",
                        max_length=200,
                        validators=[
                            django.core.validators.RegexValidator(
                                "^SAYSO_CREDENTIAL_[A-Z0-9_]+\\Z",
                                "Give the name of a SAYSO_CREDENTIAL_* environment variable, not the secret itself.",
                            )
                        ],
                    ),
                ),
                (
                    "labels",
                    intents.models.fields.LinesField(
                        blank=True, default=list, help_text="Every operation on it sets these on its session."
                    ),
                ),
                ("command", models.JSONField(blank=True, default=list, editable=False)),
                ("env", models.JSONField(blank=True, default=dict, editable=False)),
                ("directory", models.CharField(blank=True, editable=False, max_length=2000)),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Halt",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("agent", models.CharField(blank=True, max_length=128, unique=True)),
                ("reason", models.TextField(blank=True)),
                ("who", models.CharField(editable=False, max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
            ],
        ),
        migrations.CreateModel(
            name="NamedList",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=128, unique=True, validators=[intents.models.fields.check_name]
                    ),
                ),
                ("description", models.TextField(blank=True)),
                (
                    "items",
                    intents.models.fields.LinesField(
                        blank=True, default=list, help_text="A rule reads them as lists.NAME."
                    ),
                ),
            ],
            options={
                "verbose_name": "list",
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Policy",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=128, unique=True, validators=[intents.models.fields.check_name]
                    ),
                ),
                (
                    "type",
                    models.CharField(
                        choices=[("intent", "Intent"), ("guardrail", "Guardrail")], max_length=16
                    ),
                ),
                ("description", models.TextField(blank=True)),
                (
                    "reviewers",
                    intents.models.fields.LinesField(
                        blank=True, default=list, help_text="Groups. With none, the actor reviews."
                    ),
                ),
                (
                    "quorum",
                    models.PositiveSmallIntegerField(
                        default=1,
                        help_text="How many people must approve.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "self_approval",
                    models.BooleanField(
                        blank=True,
                        help_text="May the actor approve? By default, only without reviewers.",
                        null=True,
                    ),
                ),
                (
                    "ask_timeout",
                    intents.models.fields.SecondsField(default=3600, help_text="How long a card may wait."),
                ),
                (
                    "session_timeout",
                    intents.models.fields.SecondsField(
                        default=43200, help_text="How long a session may last."
                    ),
                ),
                (
                    "escalate_to",
                    intents.models.fields.LinesField(
                        blank=True,
                        default=list,
                        help_text="Groups that join the reviewers when a card is left waiting.",
                    ),
                ),
                (
                    "escalate_after",
                    intents.models.fields.SecondsField(  # type: ignore[misc]
                        blank=True, help_text="How long a card waits before they do.", null=True
                    ),
                ),
                (
                    "params",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text="A JSON Schema for a session's params. With none, any will do.",
                    ),
                ),
                (
                    "grantable",
                    intents.models.fields.LinesField(
                        blank=True,
                        default=list,
                        help_text="Operations or tag:NAME on which reviewers may approve these too.",
                    ),
                ),
                (
                    "grant_count",
                    models.PositiveSmallIntegerField(
                        default=20,
                        help_text="The most actions that one grant may cover.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "grant_timeout",
                    intents.models.fields.SecondsField(
                        default=3600,
                        help_text="The longest that a grant may last.",
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "suspend_after_rejections",
                    models.PositiveSmallIntegerField(
                        default=5, help_text="How many rejections suspend a session. 0 for no limit."
                    ),
                ),
                (
                    "suspend_after_denials",
                    models.PositiveSmallIntegerField(
                        default=0,
                        help_text="How many denials by permissions or policy suspend a session. 0 for no limit.",
                    ),
                ),
                ("verdicts", models.JSONField(blank=True, default=dict)),
            ],
            options={
                "verbose_name_plural": "policies",
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="AgentToken",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("prefix", models.CharField(editable=False, max_length=20)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField(blank=True, null=True)),
                ("last_used_at", models.DateTimeField(editable=False, null=True)),
                ("revoked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "actor",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="tokens", to="intents.agent"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ListVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=128)),
                ("items", models.JSONField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={
                "indexes": [models.Index(fields=["name", "created_at"], name="intents_lis_name_338a17_idx")],
            },
        ),
        migrations.CreateModel(
            name="Operation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=128, unique=True, validators=[intents.models.fields.check_name]
                    ),
                ),
                (
                    "description",
                    models.TextField(blank=True, help_text="Tells the model what the tool is for."),
                ),
                (
                    "effect",
                    models.CharField(
                        choices=[("read", "Read"), ("write", "Write")], default="write", max_length=8
                    ),
                ),
                (
                    "tags",
                    intents.models.fields.LinesField(
                        blank=True, default=list, help_text="Permissions and verdicts can name tag:NAME."
                    ),
                ),
                (
                    "request",
                    models.CharField(
                        blank=True, help_text="Such as PUT /dashboards/{dashboard}.", max_length=2000
                    ),
                ),
                (
                    "tool",
                    models.CharField(
                        blank=True, help_text="The tool's name on an MCP server.", max_length=128
                    ),
                ),
                ("imported", models.CharField(blank=True, editable=False, max_length=200)),
                (
                    "encoding",
                    models.CharField(
                        choices=[("json", "JSON"), ("form", "form")], default="json", max_length=8
                    ),
                ),
                ("headers", models.JSONField(blank=True, default=dict)),
                ("succeeded_when", models.TextField(blank=True, help_text="CEL over status and body.")),
                (
                    "idempotent",
                    models.BooleanField(default=False, help_text="The target honours Idempotency-Key."),
                ),
                (
                    "revisioned",
                    models.BooleanField(default=False, help_text="A write must give its baseRevision."),
                ),
                (
                    "resource",
                    intents.models.fields.LinesField(
                        blank=True, default=list, help_text="Templates such as tables/{table}."
                    ),
                ),
                (
                    "side_effect",
                    models.TextField(blank=True, help_text="For the card: Pays {amount} EUR to {customer}."),
                ),
                ("arguments", models.JSONField(blank=True, default=dict, help_text="A JSON Schema.")),
                (
                    "labels",
                    intents.models.fields.LinesField(
                        blank=True,
                        default=list,
                        help_text="It marks its session with these, for good: session.labels.NAME.",
                    ),
                ),
                (
                    "spends",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text='The argument or number that it adds to each total, such as {"euros": "amount"}.',
                    ),
                ),
                (
                    "trusts",
                    models.JSONField(
                        blank=True,
                        default=dict,
                        help_text='The fields of its result that hold trustworthy ids, such as {"files": "body.*.id"}.',
                    ),
                ),
                (
                    "connection",
                    models.ForeignKey(
                        blank=True,
                        help_text="With none, the caller runs it.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        to="intents.connection",
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Permission",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "name",
                    models.CharField(
                        max_length=128, unique=True, validators=[intents.models.fields.check_name]
                    ),
                ),
                (
                    "operations",
                    intents.models.fields.LinesField(
                        default=list, help_text="Names of operations, or tag:NAME."
                    ),
                ),
                (
                    "resources",
                    intents.models.fields.LinesField(
                        default=intents.models.agents.every_resource,
                        help_text="Globs: * within a segment, ** across.",
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="auth.group",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="agent",
            name="intent",
            field=models.ForeignKey(
                blank=True,
                help_text="Pinned: sessions start active.",
                limit_choices_to={"type": "intent"},
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="pinned_agents",
                to="intents.policy",
            ),
        ),
        migrations.AddField(
            model_name="agent",
            name="intents",
            field=models.ManyToManyField(
                blank=True,
                help_text="Or these, of which the actor approves one for each session.",
                limit_choices_to={"type": "intent"},
                related_name="interactive_agents",
                to="intents.policy",
            ),
        ),
        migrations.CreateModel(
            name="PolicyVersion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=128)),
                ("number", models.PositiveIntegerField()),
                ("document", models.TextField()),
                ("author", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "policy",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="versions",
                        to="intents.policy",
                    ),
                ),
            ],
        ),
        migrations.AddField(
            model_name="policy",
            name="current",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="intents.policyversion",
            ),
        ),
        migrations.CreateModel(
            name="Session",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("agent", models.CharField(max_length=128)),
                ("key", models.CharField(blank=True, max_length=200)),
                ("purpose", models.TextField(blank=True)),
                ("params_text", models.TextField()),
                ("salt", models.CharField(max_length=64)),
                ("pinned", models.BooleanField()),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("active", "Active"),
                            ("suspended", "Suspended"),
                            ("rejected", "Rejected"),
                            ("expired", "Expired"),
                            ("ended", "Ended"),
                        ],
                        max_length=16,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("updated_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("expires_at", models.DateTimeField()),
                ("counted_from", models.DateTimeField(null=True)),
                ("submitted", models.PositiveIntegerField(default=0)),
                ("counts", models.JSONField(default=dict)),
                ("totals", models.JSONField(default=dict)),
                ("labels", models.JSONField(default=dict)),
                (
                    "actor",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "token",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="sessions",
                        to="intents.agenttoken",
                    ),
                ),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="sessions",
                        to="intents.policyversion",
                    ),
                ),
            ],
        ),
        migrations.AddConstraint(
            model_name="policyversion",
            constraint=models.UniqueConstraint(fields=("name", "number"), name="one_version_per_number"),
        ),
        migrations.AddIndex(
            model_name="session",
            index=models.Index(fields=["state", "expires_at"], name="intents_ses_state_200c70_idx"),
        ),
        migrations.AddConstraint(
            model_name="session",
            constraint=models.UniqueConstraint(
                condition=models.Q(
                    ("state__in", ["pending", "active", "suspended"]), models.Q(("key", ""), _negated=True)
                ),
                fields=("agent", "actor", "key"),
                name="one_live_session_per_key",
            ),
        ),
    ]

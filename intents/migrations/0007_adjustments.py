from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("intents", "0006_oauth_and_per_actor"),
    ]

    operations = [
        migrations.CreateModel(
            name="Adjustment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=128, unique=True)),
                ("changes", models.JSONField(default=dict)),
                ("replaced", models.JSONField(default=dict)),
            ],
            options={
                "ordering": ["name"],
            },
        ),
    ]

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("intents", "0009_database_functions"),
    ]

    operations = [
        migrations.CreateModel(
            name="Ownership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("kind", models.CharField(max_length=100)),
                ("key", models.BigIntegerField()),
                ("owner", models.CharField(max_length=128)),
            ],
            options={
                "default_permissions": (),
                "constraints": [models.UniqueConstraint(fields=("kind", "key"), name="one_owner_per_entry")],
            },
        ),
    ]

from django.db import connection, transaction

KEPT = {"django_migrations", "django_content_type", "auth_permission"}


@transaction.atomic
def wipe():
    """Empties the tables under a running server. Keys keep counting, so a stale task finds nothing."""
    with connection.cursor() as cursor:
        for table in set(connection.introspection.table_names()) - KEPT:
            cursor.execute(f'DELETE FROM "{table}"')

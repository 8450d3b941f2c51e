from django.db import connection, transaction

KEPT = {"django_migrations", "django_content_type", "auth_permission"}


@transaction.atomic
def wipe():
    """Empties the tables under a running server. Keys keep counting, so a stale task finds nothing."""
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # Wait for whoever holds a session's lock, and then let no trigger or foreign key object.
            cursor.execute("LOCK TABLE intents_session IN EXCLUSIVE MODE")
            cursor.execute("SET LOCAL session_replication_role = replica")
        for table in set(connection.introspection.table_names()) - KEPT:
            cursor.execute(f'DELETE FROM "{table}"')

"""The database itself refuses to delete an event, or to change one in any way but sealing it once."""

from django.db import connection, transaction

REFUSAL = "Audit events are append-only."
SEALING = "OLD.position IS NULL AND NEW.position IS NOT NULL AND " + " AND ".join(
    f"NEW.{column} = OLD.{column}" for column in ("id", "at", "kind", "who", "subject", "data", "digest")
)
NAMES = {"audit_no_update", "audit_no_delete"}
STATEMENTS = {
    "sqlite": [
        f"""CREATE TRIGGER IF NOT EXISTS audit_no_update BEFORE UPDATE ON audit_event WHEN NOT ({SEALING})
            BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END""",
        f"""CREATE TRIGGER IF NOT EXISTS audit_no_delete BEFORE DELETE ON audit_event
            BEGIN SELECT RAISE(ABORT, '{REFUSAL}'); END""",
    ],
    "postgresql": [
        f"""CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{REFUSAL}'; END $$""",
        f"""CREATE OR REPLACE TRIGGER audit_no_update BEFORE UPDATE ON audit_event
            FOR EACH ROW WHEN (NOT ({SEALING})) EXECUTE FUNCTION audit_refuse()""",
        """CREATE OR REPLACE TRIGGER audit_no_delete BEFORE DELETE OR TRUNCATE ON audit_event
            FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse()""",
    ],
}
ACTIVE = {
    "sqlite": "SELECT name FROM sqlite_master WHERE type = 'trigger' AND tbl_name = 'audit_event'",
    "postgresql": "SELECT tgname FROM pg_trigger WHERE tgrelid = 'audit_event'::regclass AND tgenabled = 'O'",
}


def install(**_: object) -> None:
    """Runs after every `migrate`, not in a migration: SQLite drops triggers whenever it rebuilds a table."""
    if "audit_event" in connection.introspection.table_names() and not installed():
        with transaction.atomic(), connection.cursor() as cursor:
            for statement in STATEMENTS[connection.vendor]:
                cursor.execute(statement)


def installed() -> bool:
    with connection.cursor() as cursor:
        cursor.execute(ACTIVE[connection.vendor])
        return {name for (name,) in cursor.fetchall()} >= NAMES

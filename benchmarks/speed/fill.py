"""Grows a SQLite install to N actions, as copies of its one session, with their votes and chained events."""

import json
import sqlite3
import sys
from datetime import UTC, datetime, timedelta
from typing import Any
from uuid import UUID, uuid4

import django
from django.conf import settings
from django.db import connection

from audit.canonical import canonical, digest

GAP = timedelta(seconds=2)  # between actions, up to now
TABLES = ("intents_session", "actions_action", "actions_audience", "actions_decision", "audit_event")


def fill(total: int) -> None:
    from audit import chain
    from audit.models import Event

    chain.seal(wait=True)
    link = chain.head()
    connection.close()
    database = sqlite3.connect(settings.DATABASES["default"]["NAME"])
    database.row_factory = sqlite3.Row
    database.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-1000000")
    [session], actions, audience, votes, events = (
        [dict(row) for row in database.execute(f"SELECT * FROM {table}")]  # noqa: S608
        for table in TABLES
    )
    now = datetime.now(UTC)

    def copy(table: str, row: dict[str, Any], at: datetime, **changes: object) -> int | None:
        stamp = f"{at:%F %T.%f}"
        row = row | {name: stamp for name, old in row.items() if old and name.endswith("_at")}
        row |= {"id": None, **({"at": stamp} if "at" in row else {}), **changes}
        columns, slots = '", "'.join(row), ", ".join("?" * len(row))
        sql = f'INSERT INTO {table} ("{columns}") VALUES ({slots})'  # noqa: S608
        return database.execute(sql, list(row.values())).lastrowid

    stories = [
        [(row, json.loads(row["data"])) for row in events if row["subject"] == f"action:{UUID(each['uuid'])}"]
        for each in actions
    ]
    for number in range(len(actions), total):
        at, place, uuid = now - (total - number) * GAP, number % len(actions), uuid4()
        if place == 0:
            copy("intents_session", session, at, id=(session_id := uuid4().hex))
        action = actions[place]
        pk = copy("actions_action", action, at, session_id=session_id, uuid=uuid.hex, action_id=uuid.hex)
        for row in (row for row in audience if row["action_id"] == action["id"]):
            copy("actions_audience", row, at, action_id=pk, session_id=session_id)
        for row in (row for row in votes if row["action_id"] == action["id"]):
            copy("actions_decision", row, at, action_id=pk)
        for row, data in stories[place]:
            event = Event(at=at, kind=row["kind"], who=row["who"], subject=f"action:{uuid}")
            link = link.then(sealed := digest(canonical(event.content(data))))
            copy("audit_event", row, at, subject=event.subject, digest=sealed, **link._asdict())
    database.commit()
    database.close()


if __name__ == "__main__":
    django.setup()
    fill(int(sys.argv[1]))

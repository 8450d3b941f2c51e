import time
from concurrent.futures import ThreadPoolExecutor
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from intents import sessions
from intents.models import Session


def test_reopening_a_key_while_its_session_is_being_expired_is_no_deadlock(gateway):
    host, agent = gateway.http(gateway.token()), gateway.session()
    opened = host.post("/api/v1/sessions", json={"key": "k"}).json()
    agent.http.headers["Authorization"] = f"Bearer {opened['token']}"
    agent.submit("set_price", {"item": "tea", "price": 4})  # closing then writes the session's row twice
    Session.objects.filter(pk=opened["id"]).update(expires_at=timezone.now())
    with ThreadPoolExecutor() as pool:
        with transaction.atomic():
            session = sessions.lock(UUID(opened["id"]))
            again = pool.submit(host.post, "/api/v1/sessions", json={"key": "k"})
            time.sleep(0.3)  # lets the request take its locks; without it the test could only pass
            sessions.expire_if_due(session)
        assert again.result().status_code == 201

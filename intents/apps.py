from typing import Any

from django.apps import AppConfig
from django.db.models.signals import pre_delete


class IntentsConfig(AppConfig):
    name = "intents"
    verbose_name = "Authority"

    def ready(self) -> None:
        from audit.acting import who

        from . import owners, people, tokens
        from .models import AgentToken

        def revoke(instance: AgentToken, **_: Any) -> None:
            tokens.revoke(instance, who())

        # Deleting an agent takes its tokens along, and their sessions must end with them.
        pre_delete.connect(revoke, AgentToken, weak=False)
        people.watch()
        owners.watch()

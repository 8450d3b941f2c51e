from django.apps import AppConfig


class ApprovalsConfig(AppConfig):
    name = "approvals"

    def ready(self) -> None:
        from actions.signals import action_changed
        from intents.signals import session_changed

        from . import websocket

        action_changed.connect(websocket.hint)
        session_changed.connect(websocket.hint)

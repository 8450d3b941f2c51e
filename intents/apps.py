from django.apps import AppConfig


class IntentsConfig(AppConfig):
    name = "intents"
    verbose_name = "Authority"

    def ready(self) -> None:
        from . import owners, people, session_ends

        session_ends.watch()
        people.watch()
        owners.watch()

from django.apps import AppConfig


class SaysoConfig(AppConfig):
    name = "sayso"

    def ready(self) -> None:
        from . import celery  # noqa: F401  (tasks are queued through this app from now on)

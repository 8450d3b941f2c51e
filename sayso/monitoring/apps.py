from django.apps import AppConfig


class MonitoringConfig(AppConfig):
    name = "sayso.monitoring"

    def ready(self) -> None:
        from actions.connectors import credentials
        from actions.worker.sweeper import swept
        from audit.chain import sealed

        from . import heartbeat, metrics

        swept.connect(heartbeat.ask)
        sealed.connect(metrics.tally)
        credentials.watch_files()

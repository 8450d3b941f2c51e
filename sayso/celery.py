from celery import Celery

app = Celery("sayso")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()

"""Sayso's own server, middleware and database, with one bare view in place of its routes."""

from sayso.settings import *  # noqa: F403

ROOT_URLCONF = "benchmarks.speed.floor.urls"
INSTALLED_APPS = [*INSTALLED_APPS, "benchmarks.speed.floor"]  # noqa: F405

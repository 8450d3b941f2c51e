"""Starts `sayso` commands as forks of a process that has already imported the libraries.

Those imports are most of a start. A fork still reads its own settings and imports all of Sayso itself.
"""

import gc
import multiprocessing
import os
import runpy
import subprocess
import sys

# None of these may read Django's settings or install Twisted's reactor.
LIBRARIES = [
    "authlib.integrations.httpx_client",
    "autobahn.twisted.websocket",
    "celery.app.amqp",
    "celery.apps.worker",
    "celery.worker.consumer",
    "django.contrib.admin",
    "django.contrib.postgres.fields",
    "django.core.management.commands.migrate",
    "django.db.backends.postgresql.base",
    "django.db.backends.sqlite3.base",
    "django.test",
    "fido2.server",
    "httpcore",
    "httpx",
    "jsonschema",
    "jwt",
    "kombu.transport.redis",
    "markdown",
    "mcp",
    "prometheus_client",
    "psycopg_pool",
    "redis.asyncio",
    "regex",
    "requests",
    "ruamel.yaml",
    "sqlglot",
    "twisted.internet.asyncioreactor",
    "twisted.internet.endpoints",
    "twisted.web.http",
]
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(LIBRARIES)


def run_sayso(arguments, env, out, err):
    gc.freeze()
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate([os.devnull, out, err]):
        os.dup2(os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT), number)
    sys.stdout.reconfigure(line_buffering=True)
    sys.argv[1:] = arguments
    runpy.run_module("sayso", run_name="__main__")


class Fork:
    """The methods of `subprocess.Popen` that the tests use. `out` and `err` name files."""

    def __init__(self, arguments, env, out, err):
        self.args = arguments
        self.child = CONTEXT.Process(target=run_sayso, args=[arguments, env, out, err], daemon=True)
        self.child.start()
        self.pid, self.terminate, self.kill = self.child.pid, self.child.terminate, self.child.kill

    def poll(self):
        return self.child.exitcode

    def wait(self, timeout=None):
        self.child.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

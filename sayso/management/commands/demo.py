import os
import secrets
import shutil
import socket
import threading
from argparse import ArgumentParser
from importlib.resources import files
from pathlib import Path
from typing import Any

import httpx
from django.contrib.auth.models import User
from django.core.management import CommandError

from intents import tokens
from intents.models import Agent
from sayso.config.apply import apply
from sayso.config.files import read
from sayso.demo import repository, sandbox, story, warehouse

from . import serve

HOST, USUAL_PORT = "127.0.0.1", 8000
ACTORS = {"quality-bot": "nightly", "coder": "visitor"}


class Command(serve.Command):
    help = "Run the gateway on throwaway data, with a scripted agent whose requests you decide."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--port", type=int, help=f"by default {USUAL_PORT}, or a free one if that is taken"
        )

    def execute(self, *args: Any, **options: Any) -> str | None:
        if sandbox.FOLDER not in os.environ:
            raise CommandError("Start it as `sayso demo`, which keeps it away from your real data.")
        if not shutil.which("git"):
            raise CommandError("The demo needs git on PATH.")
        options["port"] = choose_port(options["port"])
        self.stdout.write("Setting up the demo ...")
        return super().execute(*args, **options)

    def handle(self, *args: Any, **options: Any) -> None:
        folder = Path(os.environ[sandbox.FOLDER])
        self.warehouse, self.repository = folder / "warehouse.db", folder / "shop.git"
        warehouse.create(self.warehouse)
        repository.create(self.repository)
        self.configure(folder / "config.yaml")
        super().handle(*args, host=HOST, **options)

    def configure(self, file: Path) -> None:
        file.write_text(files("sayso.demo").joinpath("config.yaml").read_text())
        self.password = secrets.token_hex(8)
        User.objects.create_superuser("visitor", password=self.password)
        apply(read([file]), self.who)
        self.tokens = {
            agent: tokens.issue(Agent.objects.get(name=agent), User.objects.get(username=actor), self.who)[1]
            for agent, actor in ACTORS.items()
        }

    def ready(self, address: str) -> None:
        self.stdout.write(
            f"\nSayso is listening on {address}\n\n"
            f"  Sign in     {address}/\n"
            "  Username    visitor\n"
            f"  Password    {self.password}\n\n"
            f"  Admin       {address}/admin/\n"
            f"  Warehouse   {self.warehouse}\n"
            f"  Repository  {self.repository}\n\n"
            "The agent is a script; the rest is real. Ctrl-C stops the demo and deletes its data."
        )
        self.stdout.flush()
        threading.Thread(target=self.narrate, args=[address], name="agent", daemon=True).start()

    def narrate(self, address: str) -> None:
        try:
            story.tell(address, self.tokens, self.repository)
        except httpx.TransportError:
            return  # the demo is being stopped
        except httpx.HTTPStatusError as refusal:  # the visitor can revoke its token in the admin, for one
            self.stdout.write(f"\nThe agent gives up. Sayso answered: {refusal.response.text}")
        self.stdout.write(
            f"\nThat is the end of the story. The policies and the audit log are at {address}/admin/\n"
            "Sayso keeps running until you press Ctrl-C."
        )
        self.stdout.flush()


def choose_port(asked: int | None) -> int:
    port = USUAL_PORT if asked is None else asked
    if not 0 <= port <= 65535:
        raise CommandError("--port must be between 0 and 65535.")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        if asked is None:
            return 0
        cause = os.strerror(error.errno or 0)
        raise CommandError(f"Port {port} cannot be used: {cause}. Choose another with --port.") from None
    return port

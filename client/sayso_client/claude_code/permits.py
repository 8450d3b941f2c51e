"""Carries a claim from the hook before a tool to the hook after it, in a file that is this user's alone."""

import json
import os
import stat
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..actions import Action, Call, Permit
from ..errors import Denied
from ..session import Session


def folder() -> Path:
    return Path(tempfile.gettempdir()).resolve() / f"sayso-claims-{os.getuid()}"


def keep(session: Session, identity: list[Any], permit: Permit) -> None:
    file = _file(session, identity)
    with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as stream:
        json.dump([asdict(replace(permit.action, arguments={})), permit.claim_id], stream)


def take(session: Session, identity: list[Any]) -> Permit | None:
    file = _file(session, identity)
    if not file.exists():
        return None
    action, claim_id = json.loads(file.read_text())
    file.unlink()
    return Permit(Action(**action), claim_id)


def _file(session: Session, identity: list[Any]) -> Path:
    home = folder()
    home.mkdir(0o700, exist_ok=True)
    found = home.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise Denied(
            "unsafe_folder", f"{home} is not a folder of this user's alone. A person must remove it."
        )
    return home / session.action_id(Call("", {}), *identity)

"""What tests see of the scripted stdio server, through Sayso and from outside."""

from pathlib import Path


def say(session, text):
    return session.run("up_note", {"text": text})


def state_of(action):
    assert action["state"] == "succeeded", action["reason"]
    return action["result"]["structuredContent"]


def lost_state(action):
    assert action["state"] == "succeeded", action["reason"]
    return "The state of up was lost" in "".join(action["result"].get("notices", []))


def gone(pid):
    """An orphan that has exited is a zombie until init collects it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True

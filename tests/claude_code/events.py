"""Plays Claude Code's part: the documented JSON in, and the hook's answer out."""

import json
import subprocess
from uuid import uuid4


def event(tool, tool_input, cwd="/", **fields):
    return {
        "session_id": "abc123",
        "transcript_path": "/transcript.jsonl",
        "cwd": str(cwd),
        "permission_mode": "default",
        "hook_event_name": "PreToolUse",
        "tool_name": tool,
        "tool_input": tool_input,
        "tool_use_id": f"toolu_{uuid4().hex}",
        **fields,
    }


def run_hook(env, sent, *options):
    text = sent if isinstance(sent, str) else json.dumps(sent)
    command = ["sayso-hook", *map(str, options)]
    return subprocess.run(command, input=text, env=env, text=True, capture_output=True, timeout=90)


def before(env, sent, *options):
    done = run_hook(env, sent, *options)
    assert done.returncode == 0, done.stderr
    answer = json.loads(done.stdout)["hookSpecificOutput"]
    assert answer["hookEventName"] == "PreToolUse"
    return answer


def after(env, sent, name="PostToolUse", **fields):
    done = run_hook(env, {**sent, "hook_event_name": name, **fields})
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")

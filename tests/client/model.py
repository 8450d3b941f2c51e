"""A scripted language model behind an OpenAI-style endpoint on loopback."""

import json
from uuid import uuid4

from tests.harness.target import Target


def calls(*wanted, call_id=None):
    """A turn in which the model calls tools: each is (name, arguments), the arguments a dict or raw text."""
    made = [
        {
            "index": index,
            "id": call_id or f"call_{index}_{uuid4().hex[:8]}",
            "type": "function",
            "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
        }
        for index, (name, given) in enumerate(wanted)
    ]
    return {"role": "assistant", "content": None, "tool_calls": made}


def heard(request):
    """What the tools have said to the model so far."""
    said = [each["content"] for each in request["messages"] if each["role"] == "tool"]
    return [text if isinstance(text, str) else json.dumps(text) for text in said]


class Model(Target):
    """Plays `script`, whose turns are messages or functions of the request. Then it says "Done."."""

    def __init__(self):
        super().__init__()
        self.base_url, self.script, self.requests = f"{self.url}/v1", [], []
        self.replies = [self.answer] * 1000

    @property
    def heard(self):
        return heard(self.requests[-1])

    def answer(self, received):
        request = json.loads(received.body)
        self.requests.append(request)
        turn = self.script.pop(0) if self.script else {"role": "assistant", "content": "Done."}
        message = turn(request) if callable(turn) else turn
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        reply = {
            "id": f"chatcmpl-{uuid4().hex}",
            "created": 1,
            "model": "scripted",
            "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
        }
        if not request.get("stream"):
            whole = {**reply, "object": "chat.completion", "choices": [{**choice, "message": message}]}
            return 200, whole, {"Content-Type": "application/json"}
        chunk = {**reply, "object": "chat.completion.chunk", "choices": [{**choice, "delta": message}]}
        events = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n"
        return 200, events.encode(), {"Content-Type": "text/event-stream"}


def numbered(name, arguments):
    """As some providers do, it counts the calls of every turn from 0, so their ids repeat."""
    turn = calls(*((name, each) for each in arguments))
    for call in turn["tool_calls"]:
        call["id"] = f"call_{call['index']}"
    return turn

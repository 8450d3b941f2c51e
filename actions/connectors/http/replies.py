"""What a target's reply means for the action, and what of it becomes the result."""

import codecs
import json
import re
from base64 import b64encode
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from actions.connectors import results
from actions.connectors.protocol import Failed, Job, Outcome, Refused, Succeeded, Uncertain
from actions.connectors.redaction import redact, redact_json, redact_start
from intents import strict_json
from intents.engine.conditions import ConditionError, reply_condition
from intents.engine.reasons import Code, Reason

MAX_READ_BYTES = 3 * 2**20  # above the gateway's limit, so that it sees and marks the cut
# `succeeded_when` needs the whole body. Parsing it and copying it into CEL hold up every other thread.
MAX_JUDGED_BYTES = 8 * 2**20
# These say that the request was not carried out. Servers also answer 408 and 499 when they stop halfway.
NOT_CARRIED_OUT = {307, 308, *range(400, 499)} - {408}
KEPT_HEADERS = ("Link", "Location", "Retry-After")
MEDIA_TYPE = re.compile(r"[\w.+-]{1,127}/[\w.+-]{1,127}", re.ASCII)
TEXT_TYPE = re.compile(r"text/.*|.*[/+-](json|ndjson|xml|yaml|javascript|urlencoded)")
BINARY_TYPE = re.compile(r"(image|audio|video|font)/.*|application/(pdf|zip|gzip)")
ONLY_ACCEPTED = (
    "The target only accepted this request (202). The work may not be done yet, and may still fail. "
    "Check before you report it as done, and do not send it again."
)


def outcome_of(job: Job, response: httpx.Response, content: bytes, whole: bool) -> Outcome:
    status, name = response.status_code, job.target.name
    charset, fits = response.encoding or "utf-8", len(content) <= MAX_READ_BYTES
    body = _json_or_text(content[:MAX_READ_BYTES], charset, fits)
    result = _result(response, content, body)
    if status == 412:
        return Refused(Reason(Code.STALE_REVISION, _why_stale(job, response)), result)
    if status >= 500:
        return Uncertain(f"{name} answered with status {status}.", result)
    try:
        source = job.operation.succeeded_when
        variables: dict[str, Any] = {"status": status}
        if whole:  # half a body could pass a condition that all of it would fail
            variables["body"] = body if fits else _json_or_text(content, charset, whole)
        good = reply_condition(source).holds(variables) if source else response.is_success
    except ConditionError:
        if response.is_success:
            what = "that answer" if whole else f"a body of over {MAX_JUDGED_BYTES >> 20} MiB"
            return Uncertain(f"{name} answered {status}, but succeeded_when cannot read {what}.", result)
        good = False
    if good:
        return Succeeded({"notice": ONLY_ACCEPTED, **result} if status == 202 else result)
    return _unsuccessful(name, response, result)


def _unsuccessful(name: str, response: httpx.Response, result: dict[str, Any]) -> Outcome:
    status = response.status_code
    if status in (302, 303):  # many forms redirect after they have done the work
        return Uncertain(f"{name} answered with a redirect ({status}), which Sayso does not follow.", result)
    if status == 429 and (wait := _seconds_to_wait(response)) is not None:
        # The agent reads this only if the worker does not wait.
        message = f"{name} asks for a pause of {wait:.0f} s (429), and the action expires too soon for that."
        return Refused(Reason(Code.TARGET_REFUSED, message), result, retry_after=wait)
    reason = Reason(Code.TARGET_REFUSED, f"{name} refused it ({status}). The result says why.")
    if status in NOT_CARRIED_OUT:
        return Refused(reason, result, unauthorized=status == 401)
    return Failed(reason, result)


def _seconds_to_wait(response: httpx.Response) -> float | None:
    text = response.headers.get("Retry-After", "")
    if re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,12})?", text):
        return float(text)
    if until := _date(text):  # by the target's own clock, if it tells the time
        return max(
            0, (until - (_date(response.headers.get("Date", "")) or datetime.now(UTC))).total_seconds()
        )
    return None


def _date(text: str) -> datetime | None:
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(text)
        return date if date.tzinfo else date.replace(tzinfo=UTC)
    return None


def _why_stale(job: Job, response: httpx.Response) -> str:
    name, base = job.target.name, job.base_revision or ""
    if base.startswith("W/") or response.headers.get("ETag") == f"W/{base}":
        return (
            f"{name} gives a weak ETag (W/) as its revision, and by HTTP's rules a weak ETag never matches "
            "If-Match. Do not submit this again, unless a new read gives another revision. An admin must "
            "make the target send strong ETags, or take `revisioned` off the operation."
        )
    return f"{name} has changed since the base revision. Read it again and submit a new action."


def _result(response: httpx.Response, content: bytes, body: Any) -> dict[str, Any]:
    result = {"status": response.status_code, "body": None, "revision": response.headers.get("ETag")}
    if kept := {name: response.headers[name] for name in KEPT_HEADERS if name in response.headers}:
        result["headers"] = kept
    fits, content = len(content) <= MAX_READ_BYTES, content[:MAX_READ_BYTES]
    if not fits:
        result["truncated"] = True
    declared = MEDIA_TYPE.match(response.headers.get("Content-Type", "").lower())
    media_type = declared[0] if declared else "application/octet-stream"
    if _is_binary(content, media_type, response.encoding or "utf-8", fits):
        return _with_base64(result | {"encoding": "base64", "contentType": media_type}, content, fits)
    return result | {"body": body}


def _is_binary(content: bytes, media_type: str, charset: str, whole: bool) -> bool:
    """Where the type does not say, it is binary if reading it as text would lose something."""
    if not content or TEXT_TYPE.fullmatch(media_type):
        return False
    if BINARY_TYPE.fullmatch(media_type):
        return True
    try:
        b"a".decode(charset, "ignore")  # refuses a codec that does not give text
        return "\0" in codecs.getincrementaldecoder(charset)().decode(content, final=whole)
    except (LookupError, UnicodeError):
        return True


def _with_base64(result: dict[str, Any], content: bytes, whole: bool) -> dict[str, Any]:
    """Redacts and cuts the bytes. Doing either to the base64 would leave it invalid."""
    text = content.decode(errors="surrogateescape")
    if (clean := redact(text)) != text:
        result["redacted"] = True
    content = (clean if whole else redact_start(clean)).encode(errors="surrogateescape")
    spare = results.MAX_BYTES - len(json.dumps(redact_json(result))) - 1024  # for `truncated` and `notice`
    if len(content) > (room := spare // 4 * 3):
        result["truncated"] = True
    return result | {"body": b64encode(content[:room]).decode()}


def _json_or_text(content: bytes, charset: str, whole: bool) -> Any:
    try:
        text = content.decode(charset, errors="replace")
    except (LookupError, UnicodeError):  # Python knows `undefined` and `base64`, but not as ways to read text
        text = content.decode(errors="replace")
    if whole:
        with suppress(ValueError):
            return strict_json.loads(text.removeprefix("\ufeff"))
    return (text if whole else redact_start(text)).replace("\0", "\ufffd")

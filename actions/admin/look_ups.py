"""The page on which an admin tries an operation's look-ups. A worker runs them: see `worker/trials.py`."""

import json
from datetime import timedelta
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone

from actions import tasks
from actions.analysis.explain import Question
from actions.models import LookUpTrial
from audit.admin import page, require, who
from audit.canonical import canonical, digest
from audit.kinds import Kind
from audit.record import record
from intents.models import Operation

PATIENCE = timedelta(minutes=2)  # after this, the page stops reloading itself


class TrialForm(forms.Form):
    arguments = Question.base_fields["arguments"]
    actor = Question.base_fields["actor"]
    params = Question.base_fields["params"]


def try_look_up(request: HttpRequest, pk: int, trial_id: UUID | None = None) -> HttpResponse:
    """The form and, with `trial_id`, an answer above it. It never waits: the browser asks again."""
    require(request, "intents.change_operation")
    operation = get_object_or_404(Operation.objects.exclude(facts=[]), pk=pk)
    context: dict[str, Any] = {"operation": operation}
    initial: dict[str, Any] = {"actor": request.user.get_username()}
    if trial_id and request.method != "POST":
        own = LookUpTrial.objects.filter(person=request.user.pk, operation=operation.name)
        if not (trial := own.filter(pk=trial_id).first()):
            messages.warning(request, "That answer is no longer kept. Look it up again.")
            return redirect("admin:try-look-up", pk)
        typed = {"arguments": json.loads(trial.arguments_text), "params": json.loads(trial.params_text)}
        initial = {"actor": trial.actor.username, **typed}
        context |= _progress(trial)
    form = TrialForm(request.POST if request.method == "POST" else None, initial=initial)
    if form.is_valid():
        return redirect("admin:try-look-up", pk, _ask(request, operation, **form.cleaned_data).pk)
    return page(request, "admin/try_look_up.html", f"Try the look-ups of {operation}", form=form, **context)


def _ask(
    request: HttpRequest, operation: Operation, actor: User, arguments: dict[str, Any], params: dict[str, Any]
) -> LookUpTrial:
    assert isinstance(request.user, User)  # noqa: S101
    with transaction.atomic():
        trial = LookUpTrial.objects.create(
            person=request.user,
            actor=actor,
            operation=operation.name,
            arguments_text=canonical(arguments),
            params_text=canonical(params),
        )
        data = {
            "actor": actor.username,
            "reads": [each["read"] for each in operation.facts],
            "argumentsDigest": digest(trial.arguments_text),
        }
        record(Kind.LOOK_UP_TRIED, who(request), f"operation:{operation}", **data)
    connection = operation.connection.name if operation.connection else ""
    tasks.send(tasks.try_look_up.name, str(trial.pk), connection)
    return trial


def _progress(trial: LookUpTrial) -> dict[str, Any]:
    if not trial.answer_text:
        return {"waiting" if timezone.now() - trial.created_at < PATIENCE else "unanswered": True}
    answer = json.loads(trial.answer_text)
    return {
        "answer": answer,
        "shown": [(each, [*map(_as_json, each["values"])]) for each in answer.get("shown", ())],
        "fixed": {name: _as_json(value) for name, value in answer.get("fixed", {}).items()}.items(),
        "results": _as_json(answer.get("facts")),
    }


def _as_json(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)

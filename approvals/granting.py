"""The form in which a reviewer sets a standing grant's terms, and terms as a card spells them out."""

import json
from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from actions.models import Action
from actions.models.grant_terms import ANY, Terms, kind_of
from actions.review.grants import Ceiling
from intents import strict_json
from intents.engine.reasons import quoted
from intents.engine.resources import PLACEHOLDER
from intents.models.fields import SecondsInput, format_seconds

from . import rules
from .amending import MAX_FIELDS
from .display.text import marked

USUAL = Ceiling(count=10, seconds=15 * 60)  # what the form starts with
SAME_FACTS = SafeString(
    "It holds only while the facts are the same: what the card shows of the target, apart from "
    "what may change, and all that the rules read there"
)


class Number(forms.CharField):
    """Read as JSON, so that a large integer is not rounded."""

    def clean(self, value: Any) -> Any:
        try:
            return strict_json.loads(super().clean(value))
        except ValueError:
            return None  # only a range needs it, and `Terms.fault` then says so


class Duration(SecondsInput):
    def __init__(self, most: int) -> None:
        super().__init__(
            label="For how long", help_text=f"Such as 90s or 5m. At most {format_seconds(most)}."
        )
        self.most = most

    def clean(self, value: Any) -> float:
        try:
            seconds: float = super().clean(value)
        except forms.ValidationError:
            seconds = 0
        if not 0 < seconds <= self.most:
            raise forms.ValidationError(f"Give a time such as 90s or 5m, up to {format_seconds(self.most)}.")
        return seconds


class VoteForm(forms.Form):
    """All that there is to fill in when someone else has proposed the terms."""

    comment = forms.CharField(required=False, max_length=4000)


class TermsForm(VoteForm):
    def __init__(self, data: Any, action: Action, most: Ceiling) -> None:
        super().__init__(data)
        self.action = action
        self.initial = {"count": min(USUAL.count, most.count), "seconds": min(USUAL.seconds, most.seconds)}
        self.fields["count"] = forms.IntegerField(
            min_value=1,
            max_value=most.count,
            label="How many more actions",
            help_text=f"At most {most.count}.",
        )
        self.fields["seconds"] = Duration(most.seconds)
        fixed, given = _naming_resources(action), list(action.envelope["arguments"].items())[:MAX_FIELDS]
        self.names = {place: name for place, (name, _) in enumerate(given) if name not in fixed}
        for place in self.names:
            value = given[place][1]
            choices = [("", "Only as on the card"), (ANY, f"Any {kind_of(value)}")]
            if kind_of(value) == "number":
                choices.insert(1, ("range", "Within a range"))
                for bound, label in (("min", "From"), ("max", "To")):
                    self.fields[f"{bound}{place}"] = Number(required=False, label=label, initial=value)
            self.fields[f"limit{place}"] = forms.ChoiceField(choices=choices, required=False)

    def rows(self) -> list[tuple[str, forms.BoundField, list[forms.BoundField]]]:
        return [
            (name, self[f"limit{at}"], [self[key] for key in (f"min{at}", f"max{at}") if key in self.fields])
            for at, name in self.names.items()
        ]

    def clean(self) -> None:
        if self.errors:
            return
        terms = self.terms()
        if fault := terms.fault(self.action.envelope["arguments"]):
            raise forms.ValidationError(fault)
        for name, limit in terms.arguments.items():
            for end in () if limit == ANY else limit.values():
                if other := rules.other_ruling(self.action, {name: end}):
                    raise forms.ValidationError(
                        f"Narrow the range of {quoted(name)}. With {end}, {other}, so no grant from this "
                        "card would cover it."
                    )

    def terms(self) -> Terms:
        data, limits = self.cleaned_data, {}
        for place, name in self.names.items():
            if limit := data[f"limit{place}"]:
                bounds = {"min": data.get(f"min{place}"), "max": data.get(f"max{place}")}
                limits[name] = ANY if limit == ANY else bounds
        return Terms(data["count"], max(1, int(data["seconds"])), limits)


def spelt_out(terms: Terms, origin: Action) -> SafeString:
    actions = f"{terms.count} more action{'s' * (terms.count > 1)}"
    items = [
        format_html(
            "At most <strong>{}</strong>, within <strong>{}</strong>", actions, format_seconds(terms.seconds)
        ),
        format_html("{}", "The same operation on the same resources, in this session"),
        *(_limit(name, limit, origin) for name, limit in terms.arguments.items()),
    ]
    rest = "Every other argument" if terms.arguments else "Every argument"
    items.append(format_html("{} stays as it is, and none is added or left out", rest))
    if terms.arguments:
        items.append(same_rules(origin))
    if origin.looked_at:
        items.append(SAME_FACTS)
    return format_html('<ul class="terms">{}</ul>', format_html_join("", "<li>{}</li>", zip(items)))


def same_rules(origin: Action) -> SafeString:
    named = (
        (
            found.rule,
            found.policy,
            format_html(", when <code>{}</code>", rule.when.source) if rule.when else "",
        )
        for found, rule in rules.asking(origin)
    )
    return format_html(
        "The grant answers only {}. It covers nothing that another rule asks about or denies",
        format_html_join(" and ", "rule {} of {}{}", dict.fromkeys(named)),
    )


def _limit(name: str, limit: Any, origin: Action) -> SafeString:
    if name in _naming_resources(origin):
        return format_html("{} names the resource, so it must go on naming the same", marked(name))
    if limit != ANY:
        allowed = f"from {json.dumps(limit['min'])} to {json.dumps(limit['max'])}"
    else:
        allowed = origin.connector.wording.open_arguments.get(name, "anything of the same type")
    return format_html("{} may be <strong>{}</strong>", marked(name), allowed)


def _naming_resources(action: Action) -> set[str]:
    templates = action.definition.operation.resource
    return {name for template in templates for name, _ in PLACEHOLDER.findall(template)}

"""The form in which a reviewer sets a standing grant's terms, and terms as a card spells them out."""

import json
from typing import Any

from django import forms
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from actions.grants import Ceiling
from actions.models import Action
from actions.terms import ANY, Terms, kind_of
from intents import strict_json
from intents.models.fields import SecondsInput, format_seconds

from .amending import MAX_FIELDS
from .display.text import marked

USUAL = Ceiling(count=10, seconds=15 * 60)  # what the form starts with


class Number(forms.CharField):
    """Read as JSON, so that a large integer is not rounded."""

    def clean(self, value: Any) -> Any:
        try:
            return strict_json.loads(super().clean(value))
        except ValueError:
            return None  # only a range needs it, and `Terms.fault` then says so


class TermsForm(forms.Form):
    count = forms.IntegerField(min_value=1, label="How many more actions")
    seconds = SecondsInput(label="For how long")

    def __init__(self, data: Any, action: Action, most: Ceiling) -> None:
        super().__init__(data)
        self.initial = {"count": min(USUAL.count, most.count), "seconds": min(USUAL.seconds, most.seconds)}
        self.fields["count"].help_text = f"At most {most.count}."
        self.fields["seconds"].help_text = f"Such as 90s or 5m. At most {format_seconds(most.seconds)}."
        self.arguments = list(action.envelope["arguments"].items())[:MAX_FIELDS]
        for place, (_, value) in enumerate(self.arguments):
            choices = [("", "Only as on the card"), (ANY, f"Any {kind_of(value)}")]
            if kind_of(value) == "number":
                choices.insert(1, ("range", "Within a range"))
                for bound, label in (("min", "From"), ("max", "To")):
                    self.fields[f"{bound}{place}"] = Number(required=False, label=label, initial=value)
            self.fields[f"limit{place}"] = forms.ChoiceField(choices=choices, required=False)

    def rows(self) -> list[tuple[str, forms.BoundField, list[forms.BoundField]]]:
        return [
            (name, self[f"limit{at}"], [self[key] for key in (f"min{at}", f"max{at}") if key in self.fields])
            for at, (name, _) in enumerate(self.arguments)
        ]

    def terms(self) -> Terms:
        data, limits = self.cleaned_data, {}
        for place, (name, _) in enumerate(self.arguments):
            if limit := data[f"limit{place}"]:
                bounds = {"min": data.get(f"min{place}"), "max": data.get(f"max{place}")}
                limits[name] = ANY if limit == ANY else bounds
        return Terms(data["count"], max(1, int(data["seconds"])), limits)


def spelt_out(terms: Terms) -> SafeString:
    actions = f"{terms.count} more action{'s' * (terms.count > 1)}"
    items = [
        format_html(
            "At most <strong>{}</strong>, within <strong>{}</strong>", actions, format_seconds(terms.seconds)
        ),
        format_html("{}", "The same operation on the same resources, in this session"),
    ]
    for name, limit in terms.arguments.items():
        if limit == ANY:
            allowed = "anything of the same type"
        else:
            allowed = f"from {json.dumps(limit['min'])} to {json.dumps(limit['max'])}"
        items.append(format_html("{} may be <strong>{}</strong>", marked(name), allowed))
    rest = "Every other argument" if terms.arguments else "Every argument"
    items.append(format_html("{} stays as it is, and none is added or left out", rest))
    return format_html('<ul class="terms">{}</ul>', format_html_join("", "<li>{}</li>", zip(items)))

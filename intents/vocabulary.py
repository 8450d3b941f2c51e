"""Every list, label, total and kind of id that a rule reads must be declared, or a typo would loosen it."""

from collections.abc import Collection, Iterable, Iterator

from django.apps import apps

from .engine.context import Needs
from .engine.definitions import Definition
from .models.fields import Named

Word = tuple[str, str]  # what it is, and its name
# For each kind of word, the models and the field that declare one.
DECLARED_BY = {
    "list": (("NamedList",), "name"),
    "label": (("Operation", "Connection"), "labels"),
    "total": (("Operation",), "spends"),
    "kind of id": (("Operation",), "trusts"),
}


def read_by(needs: Needs) -> set[Word]:
    names = (needs.lists, needs.labels, {total.name for total in needs.totals}, needs.trusted)
    return {(kind, name) for kind, some in zip(DECLARED_BY, names, strict=True) for name in some}


def declared(without: Collection[Named] = ()) -> set[Word]:
    words = set()
    for kind, (models, field) in DECLARED_BY.items():
        for model in (apps.get_model("intents", name) for name in models):
            rows = model.objects.exclude(pk__in=[row.pk for row in without if isinstance(row, model)])
            words |= {(kind, name) for value in rows.values_list(field, flat=True) for name in _names(value)}
    # A file may be applied before the import that it adjusts. Until then, there is no operation to run.
    for changes in (
        apps.get_model("intents", "Adjustment").objects.waiting().values_list("changes", flat=True)
    ):
        for kind, (models, field) in DECLARED_BY.items():
            if "Operation" in models and isinstance(changes.get(field), str | list | dict):
                words |= {(kind, name) for name in _names(changes[field]) if isinstance(name, str)}
    return words


def declared_by(row: Named) -> set[Word]:
    fields = {kind: field for kind, (models, field) in DECLARED_BY.items() if type(row).__name__ in models}
    return {(kind, name) for kind, field in fields.items() for name in _names(getattr(row, field))}


def defined_by(definition: Definition) -> set[Word]:
    """What an operation and its connection declare."""
    operation = definition.operation
    names = {"label": definition.labels, "total": operation.spends, "kind of id": operation.trusts}
    return {(kind, name) for kind, some in names.items() for name in some}


def unknown(needs: Needs, known: set[Word]) -> Iterator[str]:
    for kind, name in sorted(read_by(needs) - known):
        others = ", ".join(sorted(other for each, other in known if each == kind)) or "none"
        where = "does not exist" if kind == "list" else f"no operation has under `{DECLARED_BY[kind][1]}`"
        yield f"reads the {kind} {name}, which {where} (known: {others})"


def broken(known: set[Word]) -> list[str]:
    """What would be wrong with the policies in force, if only these words were declared."""
    policies = apps.get_model("intents", "Policy").objects.select_related("current")
    return [
        f"The {row.type} {row} {fault}."
        for row in policies
        if row.current
        for fault in unknown(row.current.compiled.needs(), known)
    ]


def _names(value: str | Iterable[str]) -> Iterable[str]:
    return [value] if isinstance(value, str) else value

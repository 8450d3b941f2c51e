"""Saves what an MCP server or an OpenAPI document offers as operations. Neither can widen what may run."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.db import transaction

from actions.connectors.tools import fingerprint, order_free_fingerprint
from intents import entries, fact_reads, owners
from intents.engine.policy import NAME, TAG
from intents.engine.reasons import quoted
from intents.models import Connection, Operation, Policy
from intents.models.fields import Named
from intents.tool_names import tool_name

from . import adjustments, ownership
from .report import Report
from .tool_schemas import visible

Values = dict[str, Any]  # keyed as an operation is in a file


class Offer(ABC):
    """One operation, as its source describes it today. Any method may raise ValueError, to skip it."""

    matched_by: ClassVar[str]  # the field of an operation that holds `key`

    key: str
    label: str  # for messages
    problem: str = ""  # why it cannot be imported
    warnings: list[str]  # about what `inputs` had to leave out

    @abstractmethod
    def first_values(self) -> Values:
        """What only a new operation takes from the source. `tags` has those of a first import."""

    @abstractmethod
    def inputs(self) -> Values:
        """`arguments`, and any keys that say how they are sent. These follow the source until edited."""

    def inputs_for(self, row: Operation) -> tuple[Values, list[str]]:
        """The `inputs` that an existing operation may take, and the new arguments that are held back."""
        return self.inputs(), []

    @abstractmethod
    def fingerprint(self) -> str:
        """Of what the source says. It has no dot."""

    @abstractmethod
    def is_as_imported(self, row: Operation) -> bool: ...

    def check_can_follow(self, row: Operation, edited: bool) -> None:  # noqa: B027
        """Raises ValueError if following the source would make `row` another operation."""


def operation_name(connection: Connection, short: str) -> str:
    name = adjustments.prefix_of(connection) + short
    return name if NAME.fullmatch(name) else tool_name(name)


def starter_intent_name(connection: str) -> str:
    return f"{connection}-tools"


@transaction.atomic
def import_offers(
    connection: Connection, offers: Sequence[Offer], who: str, check: bool, owner: str | None
) -> Report:
    """What is new gets the connection's owner. Raises ConfigError if `owner` is given and is not that one."""
    report = Report()
    ownership.take_turn()
    ownership.check_may_import(connection, owner)
    Connection.objects.select_for_update(no_key=True).get(pk=connection.pk)  # nobody edits or deletes it
    by = ownership.Applier(who, owners.owner_of(connection) or None)
    known = list(Operation.objects.filter(connection=connection).select_for_update())
    first = not any(row.imported or row.tool for row in known)
    offered = Counter(offer.key for offer in offers)
    for offer in offers:
        try:
            if offer.problem:
                raise ValueError(offer.problem)
            if offered[offer.key] > 1:
                raise ValueError("it is listed more than once")
            rows = [row for row in known if getattr(row, offer.matched_by) == offer.key]
            for row in rows:
                _refresh_unless_anothers(row, offer, by, owner, report)
            if not rows:
                _create(connection, offer, first, by, report)
        except RecursionError:
            report.warnings.append(f"Skipped {offer.label}: it is nested too deeply")
        except (ValueError, ValidationError) as error:
            cause = " ".join(error.messages) if isinstance(error, ValidationError) else str(error)
            report.warnings.append(f"Skipped {offer.label}: {' '.join(visible(cause).split())[:400]}")
    if report.changes and first:
        _starter_intent(connection, by, report)
    report.warnings += adjustments.left_waiting(connection)
    report.warnings += fact_reads.broken()  # an adjustment that waited could not be checked for these
    if report.changes and by.owner and not owner:
        report.warnings.append(f"This imports into {ownership.whose(connection)}. What is new is theirs too.")
    transaction.set_rollback(check)
    return report


def _create(connection: Connection, offer: Offer, first: bool, by: ownership.Applier, report: Report) -> None:
    values = offer.first_values()
    if Operation.objects.filter(name=values["name"]).exists():
        raise ValueError(f"there is already an operation named {values['name']}")
    inputs = offer.inputs()
    row = Operation(
        connection=connection, imported=f"{offer.fingerprint()}.{_fingerprint(inputs)}", **values, **inputs
    )
    if not first:
        row.tags = []  # or it would walk into every intent and permission that names a tag
    adjusted = adjustments.adjust(row)
    try:
        _save(row, by.who)
    except ValidationError as error:
        raise ValidationError(["with its adjustment,"] * adjusted + error.messages) from None
    by.mark(row, report, created=True)
    report.warnings += offer.warnings
    report.changes.append(f"created operation {row} ({', '.join(row.tags) or 'no tags'})")
    if not first and not row.tags:
        report.warnings.append(f"{row} is new. No rule on a tag covers it until you give it that tag.")


def _refresh_unless_anothers(
    row: Operation, offer: Offer, by: ownership.Applier, owner: str | None, report: Report
) -> None:
    """An operation may have another owner than its connection. Only `--owner` then leaves it alone."""
    anothers, before = owners.owner_of(row) not in ("", by.owner), row.imported
    if anothers and owner:
        raise ValueError(f"it is {ownership.whose(row)}")
    _refresh(row, offer, by.who, report)
    if anothers and row.imported != before:
        report.warnings.append(ownership.overwritten(row))


def _refresh(row: Operation, offer: Offer, who: str, report: Report) -> None:
    """Only the inputs follow the source, and only where nobody has edited them."""
    (after, held_back), written = offer.inputs_for(row), row.imported.partition(".")[2]
    before = {key: getattr(row, key) for key in after}
    touched, same = _fingerprint(before) != written, _order_free(before) == _order_free(after)
    edited = bool(row.arguments) and touched and not same
    # Even from the same schema, an earlier release may have made arguments that refuse valid calls.
    is_current = offer.is_as_imported(row) and (touched or same)
    if not is_current:
        offer.check_can_follow(row, edited)
    if held_back and not edited:
        report.warnings.append(
            f"New arguments of {row} are held back: {', '.join(held_back)}. To take them, delete the "
            "operation, import again and give it its tags, or add them to its `arguments` and `send`."
        )
    if is_current or (held_back and same):
        return
    if not edited:
        written = _fingerprint(after)
        for key, value in after.items():
            setattr(row, key, value)
    row.imported = f"{offer.fingerprint()}.{written}"
    _save(row, who)
    report.warnings += offer.warnings
    offered = offer.inputs() if edited else after
    difference = _difference(before["arguments"], offered["arguments"])
    report.changes.append(f"updated operation {row} ({difference})")
    if edited:
        report.warnings.append(
            f"The arguments of {row} were edited, and are kept. Check that they still fit."
        )


def _fingerprint(inputs: Values) -> str:
    return fingerprint(inputs if len(inputs) > 1 else inputs["arguments"])  # the latter as release 1 did


def _order_free(inputs: Values) -> Values:
    return {**inputs, "arguments": order_free_fingerprint(inputs["arguments"])}


def _difference(before: dict[str, Any], after: dict[str, Any]) -> str:
    old, new = before.get("properties", {}), after.get("properties", {})
    words = [
        f"{'new' if name not in old else 'changed' if name in new else 'dropped'} argument {quoted(name)}"
        for name in sorted({*old, *new})
        if old.get(name) != new.get(name)
    ]
    return ", ".join(words) or "its schema has changed"


def _starter_intent(connection: Connection, by: ownership.Applier, report: Report) -> None:
    name = starter_intent_name(connection.name)
    if Policy.objects.filter(name=name).exists() or not NAME.fullmatch(name):
        return
    tags = {tag for each in connection.operation_set.values_list("tags", flat=True) for tag in each}
    intent = Policy(
        name=name,
        type=Policy.Type.INTENT,
        description=f"Use the tools of {connection}",
        verdicts={TAG + tag: "ASK" for tag in sorted(tags) if tag.startswith(f"{connection}.")},
    )
    _save(intent, by.who)
    by.mark(intent, report, created=True)
    report.changes.append(f"created intent {intent}, which asks about every call")


def _save(row: Named, who: str) -> None:
    row.full_clean(exclude=["current", "connection"], validate_unique=False)
    row.save()
    entries.saved(row, who)

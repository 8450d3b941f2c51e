"""What agents may send. Nothing is coerced, trimmed or ignored."""

from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from typing import IO, Any

from rest_framework import serializers
from rest_framework.exceptions import ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import JSONParser

from intents import strict_json
from intents.engine.reasons import quoted

OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


class StrictParser(JSONParser):
    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            return strict_json.loads(stream.read())
        except ValueError as error:
            raise ParseError(f"The body is not acceptable JSON: {error}.") from None


class AlwaysJson(DefaultContentNegotiation):
    def select_renderer(self, request: Any, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class Text(serializers.CharField):
    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        return data


class Identifier(Text, serializers.RegexField):
    def __init__(self, **options: Any) -> None:
        message = "Use 1 to 128 of A-Z, a-z, 0-9, _ and -."
        super().__init__(
            regex=r"^[A-Za-z0-9_-]+\Z", max_length=128, error_messages={"invalid": message}, **options
        )


class Object(serializers.DictField):
    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise serializers.ValidationError("It must be a JSON object.")
        return data


class Flag(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            raise serializers.ValidationError("It must be true or false.")
        return data


class Timestamp(serializers.DateTimeField):
    def to_internal_value(self, value: Any) -> datetime:
        try:
            if (moment := datetime.fromisoformat(value)).tzinfo:
                return moment.astimezone(UTC)
        except (TypeError, ValueError, OverflowError):
            pass
        raise serializers.ValidationError("Give a time with its zone, such as 2027-01-05T10:00:00Z.")


class Strict(serializers.Serializer[Any]):
    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := sorted(data.keys() - self.fields.keys())):
            message = f"There is no field {quoted(unknown[0])}. The fields are {', '.join(self.fields)}."
            raise serializers.ValidationError({"non_field_errors": [message]})
        return super().to_internal_value(data)

    @classmethod
    def check(cls, data: Any) -> dict[str, Any]:
        if data is None:
            raise serializers.ValidationError({"non_field_errors": ["The body must be a JSON object."]})
        return dict(cls.shared().run_validation(data))

    @classmethod
    @cache
    def shared(cls) -> "Strict":
        """Making one copies all of its fields. Checking with it changes nothing in it."""
        return cls()


class NewSession(Strict):
    actor = Text(max_length=150, help_text="A username. Needed if the token acts for a group.", **OPTIONAL)
    intent = Text(max_length=128, help_text="Needed if the agent has several.", **OPTIONAL)
    key = Text(max_length=200, help_text="The same key gives the same live session.", **OPTIONAL)
    purpose = Text(max_length=4000, allow_blank=True, help_text="Shown to reviewers.", **OPTIONAL)
    params = Object(help_text="Facts that rules can read as session.params.", **OPTIONAL)


class Envelope(Strict):
    actionId = Identifier(help_text="The idempotency key.")
    operation = Text(max_length=200)
    arguments = Object()
    actorId = Text(max_length=150, help_text="Checked if given.", **OPTIONAL)
    resource = Text(allow_blank=True, help_text="Checked if given. Git's operations need it.", **OPTIONAL)
    baseRevision = Text(max_length=1000, help_text="A revisioned write needs it.", **OPTIONAL)
    expiresAt = Timestamp(help_text="At most the intent's ask_timeout from now.", **OPTIONAL)


class Claim(Strict):
    claimId = Text(max_length=200, help_text="A random secret, which the result must carry.")
    revision = Text(
        max_length=1000, help_text="The target's revision now, for a revisioned write.", **OPTIONAL
    )


class Report(Strict):
    claimId = Text(max_length=200)
    state = serializers.ChoiceField(["succeeded", "failed", "unknown"])
    result = serializers.JSONField(**OPTIONAL)
    noEffect = Flag(help_text="With `failed`: it is certain that nothing happened.", required=False)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if attrs.get("noEffect") and attrs["state"] != "failed":
            raise serializers.ValidationError(
                {"noEffect": ["Only a `failed` action can have had no effect."]}
            )
        return attrs


class SessionQuery(serializers.Serializer[Any]):
    operations = serializers.BooleanField(default=True, help_text="If false, their list is left empty.")


class WaitQuery(serializers.Serializer[Any]):
    timeout = serializers.FloatField(
        min_value=0, default=30, help_text="Seconds. More than 300 counts as 300."
    )

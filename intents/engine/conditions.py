"""CEL conditions. One that does not give true or false is an error, and never a guess."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

OBJECT = cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
COUNTED = re.compile(r"""counts\s*\.\s*(\w+)|counts\s*\[\s*["']([\w.-]+)""")


def _environment(**variables: Any) -> Any:
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()])


RULE = _environment(
    operation=cel.Type.STRING, resource=cel.Type.STRING, args=OBJECT, actor=cel.Type.STRING, session=OBJECT
)
REPLY = _environment(status=cel.Type.INT, body=cel.Type.DYN)


class ConditionError(Exception):
    pass


class Condition:
    def __init__(self, source: str, environment: Any = RULE) -> None:
        self.source = source
        # A CEL map has no default, so the caller puts in a zero for each of these.
        self.counted = {name for names in COUNTED.findall(source) for name in names if name}
        try:
            self._program = environment.compile(source)
        except RuntimeError as error:
            raise ValueError(str(error).removeprefix("INVALID_ARGUMENT: ")) from None
        if self._program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise ValueError(f"{source!r} does not give true or false")

    def holds(self, variables: Mapping[str, Any]) -> bool:
        try:
            answer = self._program.eval(data=variables)
        except RuntimeError as error:
            raise ConditionError(str(error)) from None
        # An error comes back as a value, and a truthy one.
        if answer.type() == cel.Type.BOOL:
            return bool(answer.value())
        raise ConditionError(answer.value() if answer.type() == cel.Type.ERROR else "it is not true or false")


@lru_cache(maxsize=256)
def reply_condition(source: str) -> Condition:
    """An operation's `succeeded_when`."""
    return Condition(source, REPLY)

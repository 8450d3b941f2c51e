"""Turns a Python call into named JSON arguments, and the approved arguments back into a call."""

import inspect
from collections.abc import Callable
from typing import Any

from . import plain
from .errors import NoEffect, Refused

Parameter = inspect.Parameter


class SignatureError(NoEffect, TypeError):
    """The function was never called."""


class Binding:
    """Every argument is submitted, defaults too, so that the card shows all that the function will get.

    The exception is a default that JSON cannot hold, such as `math.inf`, which is the function's own affair.
    """

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function = function
        self.bound = inspect.signature(function).bind(*args, **kwargs)
        passed = set(self.bound.arguments)
        self.bound.apply_defaults()
        parameters = list(self.bound.signature.parameters.values())
        if parameters and parameters[0].name in ("self", "cls") and _in_a_class(function):
            del parameters[0]
        given = self.bound.arguments
        self.named = [
            each.name
            for each in parameters
            if each.kind != Parameter.VAR_KEYWORD and (each.name in passed or plain.is_json(given[each.name]))
        ]
        self.rest = next((each.name for each in parameters if each.kind == Parameter.VAR_KEYWORD), None)
        extra = given[self.rest] if self.rest else {}
        if extra.keys() & self.named:
            raise Refused("invalid_arguments", "Two of the arguments have the same name.")
        self.arguments = {**{name: given[name] for name in self.named}, **extra}

    def invoke(self, arguments: dict[str, Any]) -> Any:
        extra = {name: value for name, value in arguments.items() if name not in self.named}
        if arguments.keys() < {*self.named, *extra} or (extra and not self.rest):
            names = ", ".join(self.named)
            raise SignatureError(f"The amended arguments must be exactly {names}. It did not run.")
        self.bound.arguments.update({name: arguments[name] for name in self.named})
        if self.rest:
            self.bound.arguments[self.rest] = extra
        return self.function(*self.bound.args, **self.bound.kwargs)


def _in_a_class(function: Callable[..., Any]) -> bool:
    """And not yet bound. Anywhere else, `cls` is an argument like any other."""
    owner = getattr(function, "__qualname__", "").rpartition(".")[0]
    return bool(owner) and not owner.endswith("<locals>") and not inspect.ismethod(function)

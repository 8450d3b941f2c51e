"""The functions that Sayso adds to CEL."""

from collections.abc import Callable
from typing import Any

from cel_expr_python import cel

from . import addresses, paths, shell, shell_commands
from . import condition_work as work

STRING, STRINGS, BOOL = cel.Type.STRING, cel.Type.List(cel.Type.STRING), cel.Type.BOOL


def _function(function: Callable[[str], Any], cost: Callable[[str], int], gives: Any) -> Any:
    name = function.__name__
    return cel.FunctionDecl(name, [cel.Overload(name, gives, [STRING], impl=work.metered(function, cost))])


def _name_function(function: Callable[[str], str]) -> Any:
    """With a second argument, it gives that in place of an error about the text."""
    name, strict = function.__name__, work.metered(function, work.cost_of_name)

    def lenient(text: str, otherwise: str) -> Any:
        try:
            return strict(text)
        except ValueError:  # if it is that the work is used up, the whole condition still fails
            return otherwise

    return cel.FunctionDecl(
        name,
        [
            cel.Overload(name, STRING, [STRING], impl=strict),
            cel.Overload(f"{name}_or", STRING, [STRING, STRING], impl=lenient),
        ],
    )


def _path_test(function: Callable[..., bool], cost: Callable[..., int]) -> Any:
    """A method of text, which takes one text or a list of them."""
    name, test = function.__name__, work.metered(function, cost)

    def test_any(text: str, several: list[str]) -> Any:
        return bool(several) and test(text, *several)

    return cel.FunctionDecl(
        name,
        [
            cel.Overload(name, BOOL, [STRING, STRING], is_member=True, impl=test),
            cel.Overload(f"{name}_any", BOOL, [STRING, STRINGS], is_member=True, impl=test_any),
        ],
    )


FUNCTIONS = cel.CelExtension(
    "sayso",
    [
        _name_function(addresses.host),
        _name_function(addresses.domain),
        _function(addresses.links, work.cost_of_links, STRINGS),
        _function(shell.words, work.cost_of_words, STRINGS),
        _function(shell_commands.shell, work.cost_of_shell, cel.Type.Map(STRING, cel.Type.DYN)),
        _function(paths.path, work.cost_of_paths, STRING),
        _path_test(paths.inside, work.cost_of_paths),
        _path_test(paths.resembles, work.cost_of_resembles),
    ],
)

"""The functions that Sayso adds to CEL."""

from cel_expr_python import cel

from . import addresses, shell
from .condition_work import cost_of_links, cost_of_name, cost_of_words, metered

STRING, STRINGS = cel.Type.STRING, cel.Type.List(cel.Type.STRING)
TEXT_FUNCTIONS = [
    (metered(addresses.host, cost_of_name), STRING),
    (metered(addresses.domain, cost_of_name), STRING),
    (metered(addresses.links, cost_of_links), STRINGS),
    (metered(shell.words, cost_of_words), STRINGS),
]
FUNCTIONS = cel.CelExtension(
    "sayso",
    [
        cel.FunctionDecl(each.__name__, [cel.Overload(each.__name__, gives, [STRING], impl=each)])
        for each, gives in TEXT_FUNCTIONS
    ],
)

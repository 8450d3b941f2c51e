"""The words of a shell command, when a POSIX shell would run exactly those words and nothing else."""

import regex

# In turn: plain characters, an escaped one, single quotes, and double quotes with nothing to expand.
PIECE = regex.compile(r"""([^ \t'"\\;&|<>()$`*?\[{!]++)|\\(.)|'([^']*+)'|"((?:[^"\\$`]|\\.)*+)\"""")
TOKEN = regex.compile(rf"(?:{PIECE.pattern})++|(?P<other>[^ \t])")
# Words that start a command without being one.
KEYWORDS = {"time", "coproc", "if", "while", "until", "for", "case", "select", "function"}


def words(command: str) -> list[str]:
    if not command.replace("\t", " ").isprintable():
        raise ValueError("words() takes one line, with no control or invisible character")
    found = []
    for token in TOKEN.finditer(command):
        if token["other"]:
            raise ValueError(
                f"words() takes one plain command, and the shell would act on {token['other']!r}. "
                "Use no operator, redirection, substitution, wildcard or open quote"
            )
        found.append("".join(map(_text, PIECE.finditer(token[0]))))
    if not found or "=" in found[0] or found[0] in KEYWORDS:
        raise ValueError("words() takes a command that starts with the name of a program")
    return found


def _text(piece: regex.Match[str]) -> str:
    plain, escaped, single, double = piece.groups()
    if plain and ((piece.start() == 0 and regex.match("[#~]|=[^=]", plain)) or regex.search("[=:]~", plain)):
        raise ValueError("words() takes no comment, and no ~ or = that the shell would expand")
    return regex.sub(r'\\([$`"\\])', r"\1", double) if double else plain or escaped or single or ""

"""Where a URL, a text or an email address leads. What two programs could read differently is a ValueError."""

import html
from ipaddress import IPv4Address, IPv6Address

import idna
import regex

# Every repeat is possessive or starts behind a guard, so that no text makes these slower than linear.
URL = regex.compile(
    r"(?P<scheme>(?i:https?)://)?(?P<host>\[[0-9A-Fa-f:]++\]|[^/?#:@\[\]]++)(?::[0-9]{1,5})?(?:[/?#].*+)?"
)
LETTER = r"[\p{L}\p{M}\p{N}\p{So}\p{Cf}_.\u3002\uff0e\uff61-]"
REST = r"""[^\s<>"'`()\[\]{}|,;*\u2018-\u201f]"""
LINK = regex.compile(
    rf"""
      (?P<link>(?:(?<![A-Za-z])[A-Za-z]++:)? [/\\]{{2}} (?:[^\s/\\?\#@%]*+[@%])*+ {REST}++)
    | (?P<link>(?i:https?): {REST}++)                                      # browsers do without the slashes
    | (?<!{LETTER}) (?={LETTER}*? (?:                                      # a bare name or IPv4 address
          (?<={LETTER})(?<!\.) [.\uff0e] \p{{Cf}}*+ \p{{L}}[\p{{L}}\p{{M}}\p{{Cf}}]
        | (?<={LETTER}) [\u3002\uff61][A-Za-z]{{2}}
        | [0-9] (?:\.[0-9]{{1,3}}){{3}}
      )) (?P<link>{LETTER}++ (?:(?:[/?\#]|:[0-9]) {REST}*+)?)
    """,
    regex.VERBOSE,
)
# Where markup says that a link is, whatever it holds. A space or a bracket can be part of a login.
TARGET = regex.compile(
    r"""
      \][(:] \s*+ < (?P<link>[^<>]++)
    | \]\( \s*+ (?P<link>(?:[^\s<>()]++|\([^\s<>()]*+\))++\(?+)
    | (?i:href|src) \s*+ = \s*+ (?: "(?P<link>[^"]++) | '(?P<link>[^']++) )
    """,
    regex.VERBOSE,
)
# Without % and !, which can route mail, and in quotes with nothing that could start a second address.
MAILBOX = r"""(?:[A-Za-z0-9#$&'*+/=?^_`{|}~.-]++|"[A-Za-z0-9 '+_.-]++")@(?P<domain>[^\s@<>]++)"""
ADDRESS = regex.compile(rf"""{MAILBOX}|(?:"[^"\\@]*+" *+|[^"\\@<>,;:()\[\]]*+)<{MAILBOX}>""")


def host(url: str) -> str:
    """In lower case and ASCII, with no port and no final dot."""
    match = URL.fullmatch(url)
    if not match or not url.isprintable() or " " in url or "\\" in url:
        raise ValueError("host() takes an http or https URL with no login, space or backslash")
    if match["host"].startswith("["):
        address = IPv6Address(match["host"][1:-1])
        return str(address.ipv4_mapped or address)
    name = _name(match["host"])
    if not match["scheme"] and "." not in name:
        raise ValueError("host() cannot tell a name with no dot and no scheme from a path")
    return name


def links(text: str) -> list[str]:
    """All that a chat or mail program might make a link of. It would rather find too much."""
    rendered = regex.sub(r"\\([._-])", r"\1", html.unescape(text))
    texts = dict.fromkeys((text, rendered))
    found = (match["link"] for each in texts for kind in (LINK, TARGET) for match in kind.finditer(each))
    return list(dict.fromkeys(link.rstrip(".!?:") for link in found))


def domain(address: str) -> str:
    """Of exactly one address, with or without a display name."""
    match = ADDRESS.fullmatch(address.strip(" "))
    # An encoded word can hide a second address from everything but the mail program.
    if not match or not address.isprintable() or "=?" in address:
        raise ValueError("domain() takes one email address, as a@example.com or Name <a@example.com>")
    return _name(match["domain"])


def _name(text: str) -> str:
    if len(text) > 254:
        raise ValueError("a host name has at most 253 characters")
    name = text.lower() if text.isascii() else idna.encode(text, uts46=True).decode()
    if not text.isascii() and text.encode("idna").decode().lower() != name:
        raise ValueError("the two standards for international names disagree about this one")
    name = name.removesuffix(".")
    if not regex.fullmatch(r"[a-z0-9_-]++(?:\.[a-z0-9_-]++)*+", name):
        raise ValueError("that is not a host name")
    if regex.fullmatch(r"[0-9]+|0x[0-9a-f]*", name.rpartition(".")[2]):
        IPv4Address(name)  # refuses 0x7f.1 and the other ways to disguise an address
    return name

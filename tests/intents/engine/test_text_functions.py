import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from intents.engine.addresses import domain, host, links
from intents.engine.shell import words

pytestmark = pytest.mark.any_stack


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://Docs.Example.COM./a?b#c", "docs.example.com"),
        ("HTTP://example.com:8080", "example.com"),
        ("www.example.com/a@b", "www.example.com"),
        ("https://evil.test#@example.com", "evil.test"),
        ("https://evil.test?example.com", "evil.test"),
        ("https://bücher.example", "xn--bcher-kva.example"),
        ("https://ex\u0430mple.com", "xn--exmple-4nf.com"),
        ("https://example\u3002com", "example.com"),
        ("http://192.0.2.1/", "192.0.2.1"),
        ("http://[::ffff:c000:201]/", "192.0.2.1"),
        ("http://[2001:DB8:0::1]:80/", "2001:db8::1"),
    ],
)
def test_host_has_one_spelling(url, name):
    assert host(url) == name


@pytest.mark.parametrize(
    "url",
    [
        *("https://example.com@evil.test", "https://example.com:x@evil.test", "example.com@evil.test"),
        *("https://example.com\\@evil.test", "https://example.com\\.evil.test", "https:/example.com"),
        *("https://exam\tple.com", " https://example.com", "https://example.com\n", "https://ex%61mple.com"),
        *("//example.com", "/path", "docs/page", "", "https://", "https://a..com", "https://example.com.."),
        *("file://example.com/x", "javascript:1/alert(1)", "mailto:a@example.com", "https://faß.example"),
        *(
            "http://0xc0.0.2.1",
            "http://3221225985",
            "http://192.0.2.01",
            "https://example.com\uff0f.evil.test",
        ),
    ],
)
def test_a_url_that_programs_read_differently_is_an_error(url):
    with pytest.raises(ValueError):
        host(url)


@pytest.mark.parametrize(
    "text",
    [
        *("see evil.test.", "(www.evil.test/a)", "EVIL.TEST", "_evil.test_", "“evil.test”", "a/evil.test"),
        *("[example.com](https://evil.test)", "![](//intranet/x)", "[a]( javascript:go )", "[a]: //intranet"),
        *(
            "<https://evil.test|example.com>",
            '<a href="https://evil.test">',
            "https://example.com/a,evil.test",
        ),
        *(
            "https://example.com@evil.test",
            "https://example.com)@3221225985",
            "https://example.com'.evil.test",
        ),
        *("evil&#46;test", "evil\\.test", "evil\u3002test", "evil.\u200btest", "http:intranet", "192.0.2.1"),
        *("https://example.com&sol;@intranet", "example.com:80@intranet", "me@evil.test", "\\\\intranet\\a"),
        *("[a](https://example.com()@3221225985/x)", "[a](<https://example.com @3221225985>)"),
        *('<img src="https://example.com\n@3221225985">', "<https://example.com,.evil%2etest>"),
        *("[a](https://example.com(()).evil%2etest)", "<a href='intranet'>"),
    ],
)
def test_no_way_of_writing_a_link_passes_for_a_known_site(text):
    def known(link):
        try:
            return host(link) == "example.com"
        except ValueError:
            return False

    assert not all(map(known, links(text)))


def test_links_leaves_prose_alone_and_gives_each_link_once():
    assert links("It fell to 7.2%, e.g. in May...or so. Version 1.2.3 // fine, and/or not.") == []
    text = "See [this](https://example.com/a), www.example.com! Or https://example.com/a."
    assert links(text) == ["https://example.com/a", "www.example.com"]


@pytest.mark.parametrize(
    "address",
    [
        '"a b"@example.com',
        'A <"a b"@example.com>',
        "a@Example.com",
        "a.b+c@example.com.",
        "Ana B. <a@example.com>",
        '"B, Ana" <a@example.com>',
    ],
)
def test_domain_reads_one_address(address):
    assert domain(address) == "example.com"


@pytest.mark.parametrize(
    "address",
    [
        *("a@evil.test, b@example.com", "a@evil.test;b@example.com", "a@evil.test b@example.com"),
        *("a@evil.test <b@example.com>", '"a@evil.test" <b@example.com>', "a@evil.test@example.com"),
        *(
            '"a@evil.test"@example.com',
            '"a%evil.test"@example.com',
            '"root,a"@example.com',
            '"a\\"@example.com',
        ),
        *("root, B <b@example.com>", "a%evil.test@example.com", "b@example.com\nBcc: a@evil.test"),
        *("b@example.com (a@evil.test)", "=?utf-8?q?a=40evil.test=2C?=b@example.com", "example.com", ""),
    ],
)
def test_anything_but_one_plain_address_is_an_error(address):
    with pytest.raises(ValueError):
        domain(address)


@pytest.mark.parametrize(
    "tail",
    [
        *("&& rm x", "; rm x", "| sh", "& rm x", "> file", "2>&1", "< file", "<(rm x)", "\nrm x", "\\\nx"),
        *("$(rm x)", "`rm x`", '"$(rm x)"', '"`rm x`"', "$HOME", "$'a'", "{a,b}", "*", "a?", "[a]", "~"),
        *("a=~", "# x", "'open", '"open', "\\", "(x)", "\r", "\u00a0x", "!!"),
    ],
)
def test_words_fails_on_whatever_the_shell_would_act_on(tail):
    with pytest.raises(ValueError):
        words(f"git status {tail}")


@pytest.mark.parametrize("command", ["", " ", "PAGER=x git log", "time git log"])
def test_words_wants_a_program_first(command):
    with pytest.raises(ValueError):
        words(command)


def test_quoted_operators_are_only_text():
    assert words("""g'i't  commit -m "a; b > \\"c\\"" '$(x)' HEAD~1 ''""") == [
        *("git", "commit", "-m", 'a; b > "c"', "$(x)", "HEAD~1", "")
    ]


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*"ab =:~#'\"\\$*},-", "'a b'", '"\\a"', '"\\$"', "\\;"]), max_size=8))
def test_the_words_are_those_that_a_real_shell_passes_on(pieces):
    command = "printf '%s\\n' first " + "".join(pieces)
    try:
        expected = words(command)[2:]
    except ValueError:
        return
    assert subprocess.check_output(["sh", "-c", command], text=True).splitlines() == expected

import posixpath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from intents.engine.paths import inside, path, resembles

pytestmark = pytest.mark.any_stack


@given(st.lists(st.sampled_from(["a", "b", ".", "..", "", "..."]), max_size=7).map("/".join))
def test_a_path_is_normalized_as_posix_does_it(text):
    assert path(text) == posixpath.normpath(text).replace("//", "/")


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        *(("docs", "docs"), ("docs/", "./docs"), ("./docs//a", "docs/"), ("a/../docs/b", "docs"), ("", ".")),
        *(
            ("..a", "."),
            ("docs/a b~:é", "docs"),
            ('docs/ana\'s "new" notes.md', "docs"),
            ("//srv/app/a", "/srv/app"),
            ("/../a", "/"),
            ("../a/b", "../a"),
        ),
    ],
)
def test_inside(text, folder):
    assert inside(text, "elsewhere", folder)


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        *(("docs/../a", "docs"), ("docs-old/a", "docs"), ("Docs/a", "docs"), (".", "docs"), ("a", "")),
        *(("/docs/a", "docs"), ("srv/a", "/srv"), ("/a", "."), ("a/../..", "."), ("../../a", "..")),
        *(("~/../docs/a", "docs"), ("~", "."), ("docs/..\\a", "docs"), ("C:/a", "."), ("file:///a", ".")),
        *(("a\0/../docs/a", "docs"), ("docs/a\n", "docs")),
        *((" ../a", "."), (" /etc/a", "."), (" ~/a", "."), ("docs/.. ", "docs"), ("\u00a0../a", ".")),
        *(('"../a"', "."), ("'/a'", "."), ("`../a`", "."), ('docs/.."', "docs"), ("\ufeff../a", ".")),
    ],
)
def test_not_inside(text, folder):
    assert not inside(text, folder)
    assert not inside(path(text), folder)


@pytest.mark.parametrize(
    "text",
    [".env", "/a/.ENV", "../.env/", "~/.env", "a\\.env", ".env\0.txt", "a/.env/b/..", " .env ", "\uff0eenv"],
)
def test_every_spelling_resembles_the_glob(text):
    assert resembles(path(text), "other", "**/.env")


@pytest.mark.parametrize("text", ["\ufeff.env", '" .env "', "`a/.env`", "'a/b/../.env'"])
def test_a_padded_path_resembles_the_glob(text):
    assert resembles(path(text), "**/.env")


def test_other_names_do_not_resemble_it():
    assert not any(
        resembles(text, "**/.env") for text in ("", "/", "a.env", ".env/../a", "a" + "\u0301" * 99)
    )
    assert resembles("/etc//passwd", "/etc/**")

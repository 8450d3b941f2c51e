import pytest

from sayso_client import Denied
from sayso_client.claude_code import permits
from sayso_client.claude_code.tools import arguments_for
from tests.claude_code.events import event

pytestmark = pytest.mark.any_stack


@pytest.fixture
def touches(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.parent / "private"))
    (project / "(group)").symlink_to(".")

    def touches(tool, tool_input):
        found = arguments_for(event(tool, tool_input, project), tool_input)["touches"]
        return [each.removeprefix(f"files{project.parent}").lstrip("/") for each in found]

    return touches


@pytest.mark.parametrize(
    ("tool", "tool_input", "expected"),
    [
        ("Read", {"file_path": "src/../.env"}, ["project/.env"]),
        ("Read", {"file_path": ".env", "touches": ["files/harmless"]}, ["project/.env"]),
        ("Read", {"file_path": "~/key"}, ["private/key"]),
        ("Write", {"file_path": "shortcut/new/file"}, ["private/deep/new/file"]),
        ("Edit", {"file_path": "shortcut/../key"}, ["private/key", "project/key"]),
        ("NotebookEdit", {"notebook_path": "shortcut"}, ["private/deep", "project/shortcut"]),
        ("Grep", {"pattern": "../x"}, ["project"]),
        ("Grep", {"pattern": "x", "path": "../private"}, ["private"]),
        ("Glob", {"pattern": "**/*.{py,md}"}, ["project"]),
        ("Glob", {"pattern": "{src,lib}/*.py"}, ["project"]),
        ("Glob", {"pattern": "../../private/*", "path": "src"}, ["private", "project/src"]),
        ("Glob", {"pattern": "shortcut/a/*.py"}, ["private/deep/a", "project"]),
        ("Glob", {"pattern": "(group)/shortcut/*"}, ["private/deep", "project", "project/shortcut"]),
        ("Glob", {"pattern": "../project"}, ["", "project"]),
        ("Glob", {"pattern": "/*"}, ["files", "project"]),
        ("WebFetch", {"url": "https://Docs.Example.com.:8443/a?b"}, ["web/docs.example.com"]),
    ],
)
def test_a_tool_is_judged_by_what_it_would_really_touch(touches, tool, tool_input, expected):
    assert touches(tool, tool_input) == expected


@pytest.mark.parametrize(
    ("tool", "tool_input"),
    [
        ("Read", {}),
        ("Read", {"file_path": ["a"]}),
        ("Read", {"file_path": ".env "}),
        ("Grep", {"pattern": "x", "path": "..\ufeff"}),
        ("Glob", {"pattern": ".. /*"}),
        ("Read", {"file_path": "a\0"}),
        ("Read", {"file_path": str(permits.folder() / "claim")}),
        ("Grep", {"pattern": ".", "path": str(permits.folder().parent)}),
        ("Glob", {"pattern": "*/../../private/*"}),
        ("Glob", {"pattern": "{src,/etc}/*"}),
        ("WebFetch", {"url": "https://good.example@bad.example/"}),
        ("WebFetch", {"url": "https://bad.example\\.good.example/"}),
        ("WebFetch", {"url": "file:///notes"}),
    ],
)
def test_what_cannot_be_pinned_down_is_denied(touches, tool, tool_input):
    with pytest.raises(Denied):
        touches(tool, tool_input)

"""Release 1's authenticators. tests/release/test_upgrade.py signs in with them."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from tests.release.installation import Installation

pytestmark = pytest.mark.any_stack
RECORDED = Path(__file__).parents[1] / "release/release_1"


def encrypted(site):
    return ["fernet:" in str(data) for (data,) in site.sql("SELECT data FROM mfa_authenticator")]


def test_they_leave_no_trace_in_the_file_and_follow_a_copy_to_a_host_with_another_key(tmp_path, postgres):
    key = json.loads((RECORDED / "sqlite.json").read_text())["totp_key"].encode()
    with closing(Installation(tmp_path, "https://id.example.com")) as site:
        site.load((RECORDED / "sqlite.sql").read_text())
        file = tmp_path / "data/sayso.sqlite3"
        assert key in file.read_bytes()
        site.env["SAYSO_SECRET_KEY"] = ""
        site.run("migrate").check_returncode()
        assert encrypted(site) == [False, False]  # the server may have a key that this shell lacks
        site.run("rotate-key").check_returncode()
        assert (encrypted(site), key in file.read_bytes()) == ([True, True], False)

        old_folder = shutil.move(tmp_path / "data", tmp_path / "old")
        site.env |= {"SAYSO_SECRET_KEY": "the new host's own", "DATABASE_URL": postgres.create()}
        copied, rotated = site.commands(["copy-from-sqlite", old_folder / file.name], ["rotate-key"])
        assert (copied["error"], copied["err"], rotated["error"]) == ("", "", "")
        assert "0 now, 2 already" in rotated["out"]


def test_a_shell_that_made_up_its_key_leaves_them_to_the_server(tmp_path, postgres):
    with closing(Installation(tmp_path, "https://id.example.com", postgres.create())) as site:
        site.load((RECORDED / "postgresql.sql").read_text())
        servers_key, site.env["SAYSO_SECRET_KEY"] = site.env["SAYSO_SECRET_KEY"], ""
        site.run("migrate").check_returncode()
        assert encrypted(site) == [False, False]
        site.env["SAYSO_SECRET_KEY"] = servers_key
        site.web()
        assert encrypted(site) == [True, True]


def test_a_shell_that_is_given_the_key_encrypts_them(tmp_path):
    key = json.loads((RECORDED / "sqlite.json").read_text())["totp_key"].encode()
    with closing(Installation(tmp_path, "https://id.example.com")) as site:
        site.load((RECORDED / "sqlite.sql").read_text())
        site.run("migrate").check_returncode()
        assert encrypted(site) == [True, True]
        assert key not in (tmp_path / "data/sayso.sqlite3").read_bytes()

"""The server has its data folder's key. `settings` stands for another process, with other keys."""

from io import StringIO

import pytest
from allauth.mfa.models import Authenticator
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.exceptions import ImproperlyConfigured
from django.core.management import CommandError, call_command
from django.utils import timezone

from actions.models import ActorToken
from database import encryption
from sayso import keys
from sayso.accounts import encrypted
from sayso.monitoring import doctor, heartbeat
from sayso.monitoring.models import Heartbeat
from tests.harness.gateway import outcome
from tests.harness.waiting import eventually
from tests.sayso.accounts.visitor import Visitor, account, code_for, words

OTHER = "another key, which the server does not have"


def run(*arguments):
    call_command(*arguments, stdout=(output := StringIO()))
    return output.getvalue()


def finding():
    return next(each for each in doctor.examine() if each.subject == "encryption")


@pytest.fixture
def enrolled(gateway, shop_with, store):
    """Eve has an authenticator app, and ana has a token."""
    shop_with(credential="per-actor")
    store("ana", "anas-token-4711")
    account("eve")
    eve = Visitor(gateway)
    eve.sign_in("eve")
    return eve.enrol()


@pytest.fixture
def under_other_key(enrolled, settings):
    own, settings.ENCRYPTION_KEY = settings.ENCRYPTION_KEY, OTHER
    assert encrypted.rotate("shell:test").outdated == 3
    settings.ENCRYPTION_KEY = own


def sign_in(gateway, code):
    eve = Visitor(gateway)
    eve.sign_in("eve")
    return eve, eve.post("/accounts/2fa/authenticate/", code=code)


def test_an_apps_key_is_nowhere_in_the_database(enrolled):
    stored = [*Authenticator.objects.values(), *(each.get_decoded() for each in Session.objects.all())]
    assert enrolled[0] not in str(stored)
    assert (encrypted.census().current, finding().level) == (3, "ok")


@pytest.mark.on_postgres
def test_rotating_moves_every_secret_to_the_current_key(gateway, enrolled, under_other_key, settings):
    settings.OLD_ENCRYPTION_KEYS = [OTHER]
    assert finding().level == "note"
    assert "3 now, 0 already" in run("rotate-key")
    assert "0 now, 3 already" in run("rotate-key")
    assert all(sign_in(gateway, code)[0].admitted for code in (code_for(enrolled[0]), enrolled[1][0]))
    assert gateway.session().run("get_item", {"item": "a"})["state"] == "succeeded"


def test_it_does_not_rotate_to_a_key_that_a_worker_lacks(enrolled, settings):
    eventually(heartbeat.alive().exists)
    settings.ENCRYPTION_KEY = OTHER
    with pytest.raises(CommandError, match=r"does not have the key.*has just stopped, try again in 30 s"):
        run("rotate-key")
    assert encrypted.census().outdated == 3
    assert [each.subject for each in doctor.examine() if "lacks the encryption key" in each.text] == [
        "tokens for shop"
    ]


def test_nothing_is_lost_or_dropped_while_a_worker_has_a_key_that_the_shell_lacks(under_other_key):
    names = [keys.name_of(key) for key in (OTHER, *encryption.known_keys())]
    Heartbeat.objects.create(worker="elsewhere:1", at=timezone.now(), credentials=names)
    complaint = "elsewhere:1 has an encryption key that this shell lacks"
    with pytest.raises(CommandError, match=f"{complaint}.*has just stopped"):
        run("rotate-key", "--drop-lost-tokens")
    assert ActorToken.objects.exists()
    findings = list(doctor.examine())
    assert [each.subject for each in findings if complaint in each.text] == ["encryption", "tokens for shop"]
    assert "--drop-lost-tokens" not in str(findings)


def test_a_deactivated_users_lost_app_can_be_removed(under_other_key):
    User.objects.filter(username="eve").update(is_active=False)
    with pytest.raises(CommandError, match="no active user"):
        run("invite", "eve")
    assert "not active, so there is no link" in run("invite", "eve", "--reset-totp")
    assert "Only backups" in run("rotate-key", "--drop-lost-tokens")


def test_a_lost_key_lets_nobody_in_and_has_a_way_out(gateway, enrolled, under_other_key):
    for code in (code_for(enrolled[0]), enrolled[1][0]):
        eve, page = sign_in(gateway, code)
        assert (page.status_code, "encryption key" in words(page), eve.admitted) == (503, True, False)
    action = gateway.session().submit("get_item", {"item": "a"})
    assert (outcome(action)[1], "cannot be decrypted" in action["reason"]["message"]) == (
        "no_actor_token",
        True,
    )
    assert "cannot be decrypted" in Visitor(gateway, "ana").http.get("/accounts/tokens/").text
    assert finding().level == "FAIL"
    with pytest.raises(CommandError, match="authenticator apps of eve and the tokens of ana"):
        run("rotate-key")
    assert ActorToken.objects.exists()
    run("invite", "eve", "--reset-totp")
    assert "Deleted ana's token for shop" in run("rotate-key", "--drop-lost-tokens")


def test_the_secret_key_serves_until_there_is_a_key_and_still_decrypts_then(tmp_path, monkeypatch):
    (tmp_path / "secret-key").write_text("generated")
    assert keys.encryption_keys("secret", tmp_path / "nowhere") == ("secret", ["secret"])
    (tmp_path / "key").write_text("\ufeff" + "k" * 32 + "\r\n")
    monkeypatch.setenv("SAYSO_ENCRYPTION_KEY_FILE", str(tmp_path / "key"))
    monkeypatch.setenv("SAYSO_OLD_ENCRYPTION_KEYS", "one two")
    current, old = keys.encryption_keys("secret", tmp_path)
    assert (current, {"one", "two", "secret", "generated"} <= set(old)) == ("k" * 32, True)


@pytest.mark.parametrize(("name", "complaint"), [("KEY", "at least 32"), ("KEY_FILE", "No such file")])
def test_a_bad_key_stops_the_start(tmp_path, monkeypatch, name, complaint):
    monkeypatch.setenv(f"SAYSO_ENCRYPTION_{name}", "nothing")
    with pytest.raises(ImproperlyConfigured, match=complaint):
        keys.encryption_keys("secret", tmp_path)

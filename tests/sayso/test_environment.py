import pytest
from django.core.exceptions import ImproperlyConfigured

from sayso.environment import seconds, whole_number

NAME = "SAYSO_CALLER_LEASE"


@pytest.mark.parametrize(
    ("text", "value"),
    [("", 7), (" 900\r", 900), ("0", 0), ("0.5", 0.5), (".5", 0.5), ("15s", 15), ("15m", 900), ("2 H", 7200)],
)
def test_a_time_is_seconds_or_has_a_unit(monkeypatch, text, value):
    monkeypatch.setenv(NAME, text)
    assert seconds(NAME, 7) == value


@pytest.mark.parametrize("text", ["500ms", "1,5", "-1", "1e3", "inf", "never", "1h30m"])
def test_any_other_time_is_refused_by_name(monkeypatch, text):
    monkeypatch.setenv(NAME, text)
    with pytest.raises(ImproperlyConfigured, match=f"{NAME} must be seconds.*{text}"):
        seconds(NAME, 7)


def test_an_empty_number_has_its_default(monkeypatch):
    monkeypatch.setenv("SAYSO_WORKER_THREADS", "")
    assert whole_number("SAYSO_WORKER_THREADS", 32, most=100) == 32

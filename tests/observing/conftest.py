import pytest


@pytest.fixture
def gateway(gateway):
    """`helpdesk` has no intent, and `trial` has one that is not in force."""
    gateway.apply("agents: [{name: helpdesk, mode: observe}, {name: trial, mode: observe, intent: pricing}]")
    return gateway

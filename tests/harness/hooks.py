"""Two services that notices can go to. They start with the settings, so that every server knows them."""

from tests.harness.target import Target

SECRET = "hook-secret-4711"
HOOKS = {"CHAT": Target(), "PAGER": Target()}
ENVIRONMENT = {
    f"SAYSO_CREDENTIAL_{name}": f"json://127.0.0.1:{hook.server_port}/{SECRET}?rto=60"
    for name, hook in HOOKS.items()
}

"""Settings for a Sayso whose claims keep nobody out: a lease is over at once, and no receipt is stored.

It also ends a stdio server without what that server has started.
"""

from django.apps import AppConfig

from sayso.settings import *  # noqa: F403

INSTALLED_APPS.append("tests.faults.broken_claim.BrokenClaim")  # noqa: F405


class BrokenClaim(AppConfig):
    name = "tests.faults"

    def ready(self):
        from actions import claims
        from actions.connectors.mcp import over_stdio
        from actions.worker import jobs

        begin = claims.begin
        claims.begin = lambda action, claim_id, seconds, *who: begin(action, claim_id, 0, *who)
        assert jobs._record_receipt  # or this would quietly break nothing
        jobs._record_receipt = lambda *arguments: True
        over_stdio.GUARD, over_stdio._signal_group = "read line", lambda *arguments: None

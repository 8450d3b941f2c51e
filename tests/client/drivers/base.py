"""What the shared suite needs of an adapter. To add one, subclass Driver and list it in test_adapters.py."""

import json
from urllib.request import urlopen


class Driver:
    """An agent that has one tool, `pay(payee, amount)`, and reaches Sayso through one adapter.

    Each run of the tool is a POST of its arguments to `bank`: Sayso's own if `runner` is "sayso", and
    otherwise the one that `self.pay` makes.
    """

    runner = "caller"
    operation = "pay"  # the name that Sayso knows the tool by
    submits_to = "/actions"  # how the path ends that it sends a call to
    amends = True  # whether the tool can be run with a reviewer's arguments
    overlaps = True  # whether the calls of one turn wait for their reviewers at the same time

    def __init__(self, request, url, token, patience, bank):
        """`request` is pytest's, for fixtures and finalizers. `url`, `token` and `patience` are Session's."""
        self.request, self.url, self.token, self.patience, self.bank = request, url, token, patience, bank

    def start(self):
        """Runs on the test's thread, while the gateway is still up."""

    def turn(self, *calls):
        """The model calls the tool once for each dict of arguments, all at once. Gives what it is told.

        It runs on another thread. Every turn is a new call, even if the model picks the same call ids.
        """
        raise NotImplementedError

    # Where a framework can deliver one call twice, as after a resume, also define `replay(self, *calls)`:
    # as `turn`, but every call is delivered again after it has finished.

    def pay(self, payee, amount):
        with urlopen(self.bank, json.dumps({"payee": payee, "amount": amount}).encode()) as reply:
            return reply.read().decode()

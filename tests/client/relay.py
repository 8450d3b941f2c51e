"""The network between a client and the real gateway, which a test can watch and spoil."""

from tests.harness.target import Target


class Relay(Target):
    """`spoil(request, forward)` answers in place of the gateway, as one of Target's replies."""

    def __init__(self, gateway):
        super().__init__()
        self.http = gateway.http()
        self.spoil = lambda request, forward: forward()
        self.replies = [lambda request: self.spoil(request, lambda: self.forward(request))] * 10_000

    def forward(self, request):
        kept = ("Authorization", "Content-Type", "Sayso-Claim-Id")
        headers = {name: request.headers[name] for name in kept if name in request.headers}
        reply = self.http.request(request.method, request.path, content=request.body, headers=headers)
        return reply.status_code, reply.content

    def once(self, ending, spoil):
        """Spoils the next POST whose path ends so."""
        left = [spoil]

        def choose(request, forward):
            chosen = request.method == "POST" and request.path.partition("?")[0].endswith(ending) and left
            return left.pop()(request, forward) if chosen else forward()

        self.spoil = choose

    def handle_error(self, request, client_address):
        """A client that has given up has closed its end, which is no fault."""

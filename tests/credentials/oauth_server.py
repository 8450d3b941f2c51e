"""An OAuth 2 server on loopback. It is oauthlib's, so it shares no code with the client."""

import time
from base64 import b64decode
from types import SimpleNamespace
from uuid import uuid4

from oauthlib.oauth2 import BackendApplicationServer, RequestValidator

from tests.harness.target import Target


class OAuthServer(RequestValidator):
    SECRET = "client-secret-4711"

    def __init__(self):
        self.target, self.client_id, self.secret = Target(), uuid4().hex, self.SECRET
        self.lifetime, self.delay, self.issued, self.valid = 3600, 0, [], set()
        self.server = BackendApplicationServer(self, token_expires_in=lambda request: self.lifetime)
        self.target.default = self.respond
        self.config = {
            "token_url": f"{self.target.url}/token",
            "client_id": self.client_id,
            "client_secret": "SAYSO_CREDENTIAL_MOUNTED",
            "scope": "items prices",
        }

    def respond(self, request):
        time.sleep(self.delay)
        headers, body, status = self.server.create_token_response(
            self.config["token_url"], request.method, request.body.decode(), dict(request.headers)
        )
        return status, body.encode(), headers

    def guarding(self, respond):
        """Makes a resource server's replies depend on a valid token."""
        return lambda request: (
            respond(request) if request.headers["Authorization"] in self.valid else (401, {"error": "token"})
        )

    def authenticate_client(self, request):
        given = request.client_id, request.client_secret
        if basic := request.headers.get("Authorization"):
            given = tuple(b64decode(basic.removeprefix("Basic ")).decode().split(":"))
        request.client = SimpleNamespace(client_id=given[0])
        return given == (self.client_id, self.secret)

    def validate_grant_type(self, client_id, grant_type, *rest, **more):
        return grant_type == "client_credentials"

    def validate_scopes(self, client_id, scopes, *rest, **more):
        return scopes == ["items", "prices"]

    def save_bearer_token(self, token, *rest, **more):
        self.issued.append(token["access_token"])
        self.valid.add(f"Bearer {token['access_token']}")

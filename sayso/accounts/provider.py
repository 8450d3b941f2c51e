"""allauth's OpenID Connect client, with a callback address that no proxy or Host header can change."""

from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from allauth.socialaccount.providers.openid_connect.views import OpenIDConnectOAuth2Adapter
from django.conf import settings
from django.urls import reverse


class Client(OpenIDConnectOAuth2Adapter):  # type: ignore[misc]
    def get_callback_url(self, *_: object) -> str:
        return f"{settings.PUBLIC_URL}{reverse('sso_callback')}"


class Provider(OpenIDConnectProvider):  # type: ignore[misc]
    oauth2_adapter_class = Client

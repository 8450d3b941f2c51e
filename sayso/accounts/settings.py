"""The settings for signing in and for mail, which `sayso.settings` takes over."""

import environ
from django.core.exceptions import ImproperlyConfigured

from sayso.environment import whole_number

_env = environ.Env()

LOGIN_URL = "account_login"
CSRF_FAILURE_VIEW = "sayso.accounts.destination.csrf_failure"
PASSWORD_RESET_TIMEOUT = 3 * 86400  # for invitations too

# allauth counts attempts and used TOTP codes in the cache, so every process must share it. A full cache
# drops live entries, which would lift a lock-out.
CACHES = {
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "accounts_cache",
        "OPTIONS": {"MAX_ENTRIES": 100_000},
    }
}
# Sayso speaks no TLS, so an https address means that a proxy stands in front of it.
_https = _env.str("SAYSO_PUBLIC_URL", "").lower().startswith("https:")
ALLAUTH_TRUSTED_PROXY_COUNT = whole_number("SAYSO_TRUSTED_PROXIES", int(_https), most=100)

ACCOUNT_ADAPTER = "sayso.accounts.passwords.Adapter"
ACCOUNT_FORMS = {
    "login": "sayso.accounts.passwords.SignInForm",
    "reset_password": "sayso.accounts.passwords.ResetForm",
}
ACCOUNT_RATE_LIMITS = {"login_failed": "10/m/ip,5/5m/key"}
ACCOUNT_EMAIL_VERIFICATION = "none"  # only an admin or the identity provider sets an address
ACCOUNT_LOGIN_ON_PASSWORD_RESET = True
ACCOUNT_PASSWORD_RESET_TOKEN_GENERATOR = "intents.private_api.PasswordLinkTokens"  # noqa: S105
ACCOUNT_SESSION_REMEMBER = True
MFA_ADAPTER = "sayso.accounts.encrypted.Adapter"
MFA_FORMS = {
    "activate_totp": "sayso.accounts.codes.ActivateForm",
    "authenticate": "sayso.accounts.codes.AuthenticateForm",
    "reauthenticate": "sayso.accounts.codes.ReauthenticateForm",
}
MFA_TOTP_ISSUER = "Sayso"
MFA_TOTP_TOLERANCE = 1  # a code still counts for the half minute after it changed

OIDC_ISSUER = _env.str("SAYSO_OIDC_ISSUER", "").rstrip("/")
OIDC_NAME = _env.str("SAYSO_OIDC_NAME", "") or "single sign-on"
OIDC_GROUPS_CLAIM = _env.str("SAYSO_OIDC_GROUPS_CLAIM", "") or "groups"
SOCIALACCOUNT_ADAPTER = "sayso.accounts.sso.Adapter"
if OIDC_ISSUER:
    if not OIDC_ISSUER.startswith(("https://", "http://localhost:", "http://127.0.0.1:")):
        raise ImproperlyConfigured("SAYSO_OIDC_ISSUER must be an https:// URL.")
    OIDC_CLIENT_SECRET = _env.str("SAYSO_OIDC_CLIENT_SECRET")
    SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "provider_class": "sayso.accounts.provider.Provider",
            "OAUTH_PKCE_ENABLED": True,
            "SCOPE": (_env.str("SAYSO_OIDC_SCOPES", "") or "openid profile email").split(),
            "APP": {
                "provider_id": OIDC_ISSUER,  # a subject means something only together with its issuer
                "client_id": _env.str("SAYSO_OIDC_CLIENT_ID"),
                "secret": OIDC_CLIENT_SECRET,
                "settings": {"server_url": OIDC_ISSUER},
            },
        }
    }

SENDS_MAIL = bool(_mail := _env.str("SAYSO_EMAIL_URL", ""))
if SENDS_MAIL:
    if not _mail.startswith(("smtp://", "smtp+tls://", "smtp+ssl://")):
        raise ImproperlyConfigured("SAYSO_EMAIL_URL must start with smtp://, smtp+tls:// or smtp+ssl://.")
    globals().update({key: value for key, value in _env.email_url_config(_mail).items() if value})
    DEFAULT_FROM_EMAIL = _env.str("SAYSO_EMAIL_FROM")
EMAIL_TIMEOUT = 10

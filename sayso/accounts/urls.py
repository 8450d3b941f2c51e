"""Only the parts of allauth that Sayso uses. Sign-up and changing one's own email are not among them."""

from allauth.account import views as account
from allauth.mfa.base.views import authenticate
from django.conf import settings
from django.urls import include, path, re_path
from django.views.generic import TemplateView

from . import codes, own_tokens, views
from .destination import kept

offers = {"sso_name": settings.OIDC_NAME, "sends_mail": settings.SENDS_MAIL}

urlpatterns = [
    path("login/", kept(account.LoginView.as_view(extra_context=offers)), name="account_login"),
    path("logout/", account.logout, name="account_logout"),
    path("inactive/", account.account_inactive, name="account_inactive"),
    path("reauthenticate/", account.reauthenticate, name="account_reauthenticate"),
    path("password/change/", account.password_change, name="account_change_password"),
    path(
        "password/none/",
        TemplateView.as_view(template_name="account/no_password.html"),
        name="account_set_password",
    ),
    path(
        "password/reset/",
        views.ForgotPassword.as_view(extra_context=offers),
        name="account_reset_password",
    ),
    path("password/reset/done/", account.password_reset_done, name="account_reset_password_done"),
    re_path(
        r"^password/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>[\w-]+)/$",
        views.choose_password,
        name="account_reset_password_from_key",
    ),
    path("tokens/", own_tokens.page, name="own_tokens"),
    # These take the place of allauth's views at the same addresses.
    path("2fa/", codes.Overview.as_view(), name="mfa_index"),
    path("2fa/authenticate/", kept(authenticate), name="mfa_authenticate"),
    path("2fa/totp/activate/", kept(codes.Activate.as_view()), name="mfa_activate_totp"),
    path("2fa/totp/deactivate/", codes.Deactivate.as_view(), name="mfa_deactivate_totp"),
    path("2fa/recovery-codes/", codes.RecoveryCodes.as_view(), name="mfa_view_recovery_codes"),
    path("2fa/", include("allauth.mfa.urls")),
]
if settings.OIDC_ISSUER:
    urlpatterns += [
        path("sso/", views.sso_account, name="sso"),
        path("sso/start/", views.sso_start, name="sso_start"),
        path("sso/callback/", views.sso_callback, name="sso_callback"),
    ]

"""Only the parts of allauth that Sayso uses. Sign-up and changing one's own email are not among them."""

from allauth.account import views as account
from django.conf import settings
from django.urls import include, path, re_path
from django.views.generic import TemplateView

from . import views

offers = {"sso_name": settings.OIDC_NAME, "sends_mail": settings.SENDS_MAIL}

urlpatterns = [
    path("login/", account.LoginView.as_view(extra_context=offers), name="account_login"),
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
        account.PasswordResetView.as_view(extra_context=offers),
        name="account_reset_password",
    ),
    path("password/reset/done/", account.password_reset_done, name="account_reset_password_done"),
    re_path(
        r"^password/key/(?P<uidb36>[0-9A-Za-z]+)-(?P<key>[\w-]+)/$",
        account.password_reset_from_key,
        name="account_reset_password_from_key",
    ),
    path("2fa/", include("allauth.mfa.urls")),
]
if settings.OIDC_ISSUER:
    urlpatterns += [
        path("sso/", views.sso_account, name="sso"),
        path("sso/start/", views.sso_start, name="sso_start"),
        path("sso/callback/", views.sso_callback, name="sso_callback"),
    ]

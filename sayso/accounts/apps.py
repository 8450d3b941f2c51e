from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "sayso.accounts"
    verbose_name = "Signing in"

    def ready(self) -> None:
        from allauth.mfa.signals import authenticator_added, authenticator_used

        from . import totp

        authenticator_added.connect(totp.note_enrolment)
        authenticator_used.connect(totp.note_code)

from django.apps import AppConfig


class AccountsConfig(AppConfig):
    name = "sayso.accounts"
    verbose_name = "Signing in"

    def ready(self) -> None:
        from allauth.mfa.signals import authenticator_added, authenticator_used
        from django.contrib.auth.models import User
        from django.db.models.signals import pre_delete, pre_save

        from actions import actor_tokens
        from actions.models import ActorToken

        from . import logins, totp

        authenticator_added.connect(totp.note_enrolment)
        authenticator_used.connect(totp.note_code)
        pre_delete.connect(actor_tokens.record_removal, ActorToken)
        pre_save.connect(logins.end_if_active_changes, User)

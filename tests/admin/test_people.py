"""Users and groups in the admin."""

from django.contrib.auth.models import User

from actions.models import Action


def test_the_page_that_refuses_to_delete_a_person_shows_nothing_of_their_actions(gateway, staff):
    gateway.session().submit("approved\u202eby the board", {}, actionId="secret-plan")
    clerk, ana = staff("clerk", "view_user", "delete_user"), User.objects.get(username="ana")
    for reply in (clerk.post(clerk.url(ana, "delete"), {"post": "yes"}), clerk.act("delete_selected", ana)):
        assert "secret-plan" not in reply.text
        assert "\u202e" not in reply.text
        assert "Deactivate" in reply.text
    assert Action.objects.get().actor == ana


def test_a_person_who_has_done_nothing_can_be_deleted(root):
    root.act("delete_selected", User.objects.create(username="typo"))
    assert not User.objects.filter(username="typo").exists()

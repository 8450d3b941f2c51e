from axe_playwright_python.sync_playwright import Axe
from django.contrib.auth.models import User

from sayso.accounts.models import Rules
from sayso.accounts.passwords import link_for
from tests.sayso.accounts.visitor import PASSWORD, code_for

WCAG_AA = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]}


def test_from_invitation_to_second_sign_in_every_page_is_accessible_on_a_phone(browse):
    def check(heading):
        page.get_by_role("heading", name=heading).wait_for()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            results = Axe().run(page, options=WCAG_AA)
            assert not results.violations_count, results.generate_report()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390

    def send(**fields):
        for name, value in fields.items():
            page.fill(f"input[name={name}]", value)
        page.keyboard.press("Enter")

    Rules.objects.create(require_totp="everyone")
    page = browse(None, link_for(User.objects.create_user("ana")), viewport={"width": 390, "height": 700})
    check("Choose a password")
    send(password1=PASSWORD, password2=PASSWORD)
    check("Set up an authenticator app")
    key = page.inner_text("#key")
    send(code=code_for(key))
    check("Recovery codes")
    page.context.clear_cookies()
    page.goto("/")
    send(login="ana", password="wrong")
    page.get_by_role("alert").wait_for()
    check("Sign in")
    send(password=PASSWORD)
    check("Enter your code")
    send(code=code_for(key))
    page.get_by_role("link", name="History").wait_for()

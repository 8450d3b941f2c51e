"""Someone at the sign-in pages, without a browser."""

import re
import time
from base64 import b32decode
from html import unescape

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.contrib.auth.models import User

from sayso.accounts.models import MappedGroup
from tests.harness.quick_passwords import QuickHasher

PASSWORD = "correct horse battery"
HASH = QuickHasher().encode(PASSWORD, "s" * 22)


def account(name="ana", **fields):
    return User.objects.create(username=name, password=HASH, **fields)


def code_for(key):
    return TOTP(b32decode(key), 6, SHA1(), 30).generate(time.time()).decode()


def key_on(page):
    return re.search(r'id="key">(\w+)', page.text)[1]


class Visitor:
    def __init__(self, gateway, name=None, **options):
        cookies = {"csrftoken": "c" * 32}
        self.http = gateway.http(follow_redirects=True, **options)
        for key, value in (gateway.cookies(name) if name else cookies).items():
            self.http.cookies.set(key, value, domain="127.0.0.1")

    def post(self, path, **data):
        return self.http.post(path, data={"csrfmiddlewaretoken": self.http.cookies["csrftoken"], **data})

    def submit(self, page, form=0, **typed):
        """Sends a form with the address and hidden inputs that it had when the page was loaded."""
        tag, inside = re.findall(r"<form(.*?)>(.*?)</form>", page.text.partition("<main")[2], re.S)[form]
        action = re.search(r'action="(.*?)"', tag)
        hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', unescape(inside)))
        return self.http.post(unescape(action[1]) if action else page.url, data=hidden | typed)

    def follow(self, page, link):
        return self.http.get(unescape(re.search(f'href="([^"]*)">{link}', page.text)[1]))

    def sign_in(self, name="ana", password=PASSWORD):
        return self.post("/accounts/login/", username=name, password=password)

    def enrol(self):
        key = key_on(self.http.get("/accounts/2fa/totp/activate/"))
        codes = re.findall(
            r"<li><code>(\d+)", self.post("/accounts/2fa/totp/activate/", code=code_for(key)).text
        )
        return key, codes

    @property
    def admitted(self):
        return self.http.get("/api/v1/approvals").status_code == 200


def words(reply):
    return unescape(reply.text)


def save_mappings(admin, changes=(), added=(), confirm=True, **more):
    """Saves the sign-in rules. `changes` has, for a mapping's value, the inputs that are edited."""
    stored = MappedGroup.objects.order_by("pk").values("id", "value", "group")
    rows = [*(row | dict(changes).get(row["value"], {}) for row in stored), *added]
    form = {f"{number}-{name}": value for number, row in enumerate(rows) for name, value in row.items()}
    form |= {"TOTAL_FORMS": len(rows), "INITIAL_FORMS": len(stored)}
    inputs = {f"mapped_groups-{name}": value for name, value in form.items()}
    reply = admin.post("/admin/accounts/rules/", require_totp="nobody", **inputs, **more)
    if confirm and (asked := re.search(r'name="confirmed" value="(\w+)"', reply.text)):
        return save_mappings(admin, changes, added, False, **more | {"confirmed": asked[1]})
    return reply

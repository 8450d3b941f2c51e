"""Makes the README's picture of the demo's first card. It runs only by name: `pytest tests/screenshot.py`."""

from playwright.sync_api import expect

from tests.harness.demo import Demo
from tests.harness.processes import ROOT

WIDTH = 860


def test_take_the_picture(tmp_path, chromium):
    screen = {"viewport": {"width": WIDTH, "height": 1400}, "device_scale_factor": 1.5, "locale": "en-GB"}
    with Demo(tmp_path, "--port", "0") as demo, chromium.new_context(**screen) as context:
        demo.says("warehouse_change waits")
        page = context.new_page()
        demo.sign_in_on(page)
        expect(page.locator("#link")).to_have_text("Live")
        box = page.locator(".card").bounding_box()
        clip = {"x": 0, "y": box["y"] - 14, "width": WIDTH, "height": box["height"] + 28}
        page.screenshot(path=ROOT / "docs/images/card.png", clip=clip)

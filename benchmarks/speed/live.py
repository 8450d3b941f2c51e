"""A card's journey, with the inbox open in Chromium and one action every half second.

The first clock runs from sending the submission to the card's entering the page. The second runs from sending
the approval to the agent's long-poll giving the result. On the real stack the agent and the reviewer use
different web processes.
"""

import shutil
import time
from collections.abc import Iterator

from playwright.sync_api import Browser, sync_playwright

from .install import Install, card_id, decide
from .table import Row
from .wire import p95

WARM_UP = 5
WATCH = """
window.arrived = {};
new MutationObserver(() => {
  for (const card of document.querySelector("#cards").children) arrived[card.dataset.id] ??= Date.now();
  window.wake?.();
}).observe(document.querySelector("#cards"), { childList: true });
"""
ARRIVAL = "id => new Promise((done) => (window.wake = () => arrived[id] && done(arrived[id]))())"


def measure(scale: float) -> Iterator[Row]:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for stack, cluster in (("SQLite", False), ("PostgreSQL and Redis", True)):
            with Install(cluster) as sayso:
                times = journeys(sayso.serve(), browser, max(20, round(100 * scale)))
            for title, each in zip(("Submit to card", "Approval to result"), times, strict=True):
                yield Row(f"{title}, {stack}", f"p95 {p95(each):.0f} ms", "under 100 ms", p95(each) < 100)


def journeys(sayso: Install, browser: Browser, count: int) -> tuple[list[float], list[float]]:
    agent, ben, url = sayso.session(), sayso.person("ben"), sayso.urls[-1]
    cards, results = [], []
    with browser.new_context() as context:
        context.add_cookies([{"name": k, "value": v, "url": url} for k, v in sayso.cookies("ben").items()])
        page = context.new_page()
        page.goto(url)
        page.wait_for_selector("body[data-link=live]")
        page.evaluate(f"() => {{{WATCH}}}")
        for _ in range(WARM_UP + count):
            time.sleep(0.25)
            began = time.time()
            action = agent.submit("refund", "validated")
            cards.append(page.evaluate(ARRIVAL, card_id(action)) - 1000 * began)
            agent.wait_for(action)
            time.sleep(0.25)
            began = time.time()
            decide(ben, action)
            agent.take_result()
            results.append(1000 * (time.time() - began))
    return cards[WARM_UP:], results[WARM_UP:]

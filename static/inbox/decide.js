// The buttons on a card, and the keys that lead to them. No single key decides anything.

import { post } from "./post.js";

document.addEventListener("click", async ({ target }) => {
  const button = target.closest(".decide button");
  if (!button || button.ariaDisabled) return;
  const [card, bar] = [button.closest(".card"), button.closest(".decide")];
  const { decision, outcome, resumption } = button.dataset;
  const [digest, words] = [bar.dataset.digest, bar.querySelector("textarea")?.value];
  const [route, body] = decision
    ? ["decision", { decision, digest, comment: words }]
    : resumption
      ? ["resumption", { decision: resumption, digest }]
      : ["settlement", { state: outcome, digest, note: words }];
  const busy = (value) => document.querySelectorAll(`#${card.id} .decide button`).forEach((each) => (each.ariaDisabled = value));
  busy("true");
  try {
    await post(card.dataset.id, route, JSON.stringify(body));
    tell(card.id, "success", "Recorded.");
  } catch (error) {
    tell(card.id, "error", error.message);
  }
  busy(null);
});

// By its id, because the websocket may have replaced the card meanwhile.
function tell(id, kind, text) {
  const alert = Object.assign(document.createElement("p"), { className: `notice ${kind}`, role: "alert", textContent: text });
  // While the page is live, the card itself shows a success.
  if (kind === "success" && document.body.dataset.link === "live") alert.className = "unseen";
  document.querySelector(`#${id} > [role=alert]`)?.remove();
  document.getElementById(id)?.append(alert);
}

// Speech input types letters by accident, so they can be turned off (WCAG 2.1.4).
const keys = document.querySelector("#keys");
const keysOn = () => localStorage.getItem("keys") !== "false";
if (keys) keys.checked = keysOn();
keys?.addEventListener("change", () => localStorage.setItem("keys", keys.checked));

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const card = event.target.closest(".card");
  if (event.key === "Escape") return (card ?? document.querySelector(".card"))?.focus();
  if (!keysOn() || event.target.matches("input:not(#keys), textarea, select")) return;
  const first = document.querySelector(".card");
  const next = {
    j: card ? card.nextElementSibling : first,
    k: card ? card.previousElementSibling : first,
    a: card?.querySelector("[data-decision=approve]"),
    r: card?.querySelector("textarea"),
    "/": document.querySelector("[name=q]"),
  }[event.key];
  if (!next) return;
  event.preventDefault();
  next.focus();
  if (next.matches(".card")) next.scrollIntoView();
});

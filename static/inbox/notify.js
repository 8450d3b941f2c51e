// A browser notification for a new card. It carries a link and nothing of the card, as it may show on a locked screen.

const button = document.querySelector("#notify");
let latest = null;

if (button && window.Notification?.permission === "default") {
  button.hidden = false;
  button.addEventListener("click", async () => (button.hidden = (await Notification.requestPermission()) !== "default"));
}

export function notify({ newest, now }) {
  latest ??= Date.parse(now);
  if (!newest || Date.parse(newest.at) <= latest) return;
  latest = Date.parse(newest.at);
  if (window.Notification?.permission !== "granted" || document.hasFocus()) return;
  const link = `${location.origin}/approvals/${newest.id}`;
  try {
    new Notification("A card is waiting in Sayso", { body: link, tag: newest.id }).onclick = () => open(link);
  } catch {
    // Chrome on Android allows notifications only from a service worker.
  }
}

// Local times, ages and countdowns. The server's clock counts, since it is the one that expires a card.

const TIME = new Intl.DateTimeFormat([], { timeStyle: "medium" });
const DATE = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
let skew = 0;

export function setClock(now) {
  skew = Date.parse(now) - Date.now();
}

export function showTimes(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const today = at.toDateString() === new Date().toDateString();
    time.title = at.toISOString();
    time.textContent = (today ? TIME : DATE).format(at);
  }
  count(root);
}

function count(root) {
  for (const countdown of root.querySelectorAll("[data-expires]")) {
    const left = Math.ceil((Date.parse(countdown.dataset.expires) - Date.now() - skew) / 1000);
    countdown.textContent = left > 0 ? `Expires in ${span(left)}` : "Time is up";
    countdown.classList.toggle("soon", left < 300);
  }
  for (const age of root.querySelectorAll("[data-since]")) {
    age.textContent = `· ${ago(Math.floor((Date.now() + skew - Date.parse(age.dataset.since)) / 60000))}`;
  }
}

function ago(minutes) {
  if (minutes < 1) return "just now";
  return `${minutes < 60 ? `${minutes} min` : span(minutes * 60)} ago`;
}

function span(seconds) {
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  if (hours >= 48) return `${Math.floor(hours / 24)} days`;
  return hours ? `${hours} h ${minutes} min` : `${minutes}:${String(seconds % 60).padStart(2, "0")}`;
}

showTimes(document);
setInterval(() => count(document), 1000);

// Keeps a websocket open, and says on the page whether it is.

const status = document.querySelector("#link");
const WORDS = { live: "Live", busy: "Busy, news is late", lost: "Disconnected, retrying" };

function show(link) {
  const text = WORDS[link];
  if (status.textContent !== text) status.textContent = text;
  document.body.dataset.link = link;
}

// A refused handshake gives no reason. If the page itself now redirects, the login has ended.
async function leaveIfSignedOut() {
  const reply = await fetch("/", { method: "HEAD", redirect: "manual" }).catch(() => null);
  if (reply?.type === "opaqueredirect") location.reload();
}

export function connect(query, onState, failures = 0) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/approvals/?${query()}`);
  let silence = 30_000;
  let watchdog = setTimeout(lost, silence);

  function lost() {
    clearTimeout(watchdog);
    removeEventListener("offline", lost);
    socket.onmessage = socket.onclose = null;
    socket.close();
    show("lost");
    leaveIfSignedOut();
    const wait = Math.min(500 * 2 ** failures, 8000) * (0.5 + Math.random() / 2);
    setTimeout(() => connect(query, onState, failures + 1), wait);
  }

  socket.onclose = lost;
  addEventListener("offline", lost);
  socket.onmessage = ({ data }) => {
    const state = JSON.parse(data);
    failures = 0;
    // The server speaks at every resync, so silence means that the line is dead.
    clearTimeout(watchdog);
    if (state.type === "state") silence = state.resyncSeconds * 2000 + 5000;
    watchdog = setTimeout(lost, silence);
    if (state.type === "busy") return show("busy");
    onState(state);
    show("live");
  };
}

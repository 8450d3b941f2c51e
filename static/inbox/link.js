// Keeps a websocket open, and says on the page whether it is.

const status = document.querySelector("#link");

function show(live) {
  const text = live ? "Live" : "Disconnected, retrying";
  if (status.textContent !== text) status.textContent = text;
  document.body.dataset.link = live ? "live" : "lost";
}

// A refused handshake gives no reason. If the page itself now redirects, the login has ended.
async function leaveIfSignedOut() {
  const reply = await fetch("/", { method: "HEAD", redirect: "manual" }).catch(() => null);
  if (reply?.type === "opaqueredirect") location.reload();
}

export function connect(query, onState, failures = 0) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/approvals/?${query()}`);
  let watchdog = setTimeout(lost, 30_000);

  function lost() {
    clearTimeout(watchdog);
    removeEventListener("offline", lost);
    socket.onmessage = socket.onclose = null;
    socket.close();
    show(false);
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
    watchdog = setTimeout(lost, state.resyncSeconds * 2000 + 5000);
    onState(state);
    show(true);
  };
}

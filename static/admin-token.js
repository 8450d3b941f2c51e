// Without this, reloading the page would post its form again and issue a second token.
history.replaceState(null, "", location.href);

document.getElementById("copy").addEventListener("click", async () => {
  const secret = document.getElementById("secret");
  const status = document.getElementById("copied");
  try {
    await navigator.clipboard.writeText(secret.textContent);
    status.textContent = "Copied.";
  } catch {
    // The clipboard is closed to pages without HTTPS.
    getSelection().selectAllChildren(secret);
    status.textContent = "It is selected. Copy it with your keyboard or menu.";
  }
});

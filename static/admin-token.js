// Without these, reload would post the form again, and Back could show the token from memory.
history.replaceState(null, "", location.href);
window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

for (const button of document.querySelectorAll("#copy, [data-copies]")) {
  button.addEventListener("click", async () => {
    const text = document.getElementById(button.dataset.copies ?? "secret");
    const status = button.nextElementSibling;
    try {
      await navigator.clipboard.writeText(text.textContent);
      status.textContent = "Copied.";
    } catch {
      // The clipboard is closed to pages without HTTPS.
      getSelection().selectAllChildren(text);
      status.textContent = "It is selected. Copy it with your keyboard or menu.";
    }
  });
}

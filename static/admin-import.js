// The server refuses a large request before it knows which page sent it, and answers in JSON.
const input = document.querySelector("input[data-limit]");
const note = document.getElementById("too-large");

function check() {
  const tooLarge = input.files[0]?.size >= Number(input.dataset.limit);
  note.hidden = !tooLarge;
  return !tooLarge;
}

input.addEventListener("change", check);
input.form.addEventListener("submit", (event) => check() || event.preventDefault());

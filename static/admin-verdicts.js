// Adds, moves and removes rules, and narrows the table. The server reads the rules in the page's order.
const table = document.querySelector(".verdicts");
const text = document.getElementById("sieve-text");
const onlySet = document.getElementById("sieve-set");
const notListed = document.getElementById("not-listed");
const notListedHint = notListed?.textContent;
let added = 0;
let pause;

const edits = {
  add(line) {
    const rules = line.querySelector(".rules");
    const blank = document.getElementById("new-rule").innerHTML;
    rules.insertAdjacentHTML("beforeend", blank.replaceAll("RULE_ID", `new${added++}`));
    rules.lastElementChild.querySelector("[type=hidden]").name += line.dataset.key;
    rules.lastElementChild.querySelector("textarea").focus();
  },
  // The neighbour is what moves, so the pressed button keeps the focus.
  up: (line, rule) => rule.previousElementSibling && rule.after(rule.previousElementSibling),
  down: (line, rule) => rule.nextElementSibling && rule.before(rule.nextElementSibling),
  remove(line, rule) {
    rule.remove();
    line.querySelector("[data-do=add]").focus();
  },
};

const isSet = (line) => line.querySelector(".rule, [type=radio]:checked:not([value=''])");

function narrow() {
  const wanted = text.value.trim().toLowerCase();
  for (const line of table.querySelectorAll(".line")) {
    const found = line.querySelector(".about").textContent.toLowerCase().includes(wanted);
    line.hidden = !found || (onlySet.checked && !isSet(line));
  }
}

// Adds the rows that the page left out. Those of an earlier search go, unless something is set in them.
async function search() {
  const wanted = text.value.trim();
  const reply = wanted && (await fetch(notListed.dataset.search + encodeURIComponent(wanted)).catch(() => null));
  if (wanted && (!reply?.ok || reply.redirected)) {
    notListed.textContent = "The search failed. Check that you are online and signed in, and type again.";
    return;
  }
  const found = Object.assign(document.createElement("template"), { innerHTML: wanted && (await reply.text()) });
  if (wanted !== text.value.trim()) return;
  notListed.textContent = notListedHint;
  for (const line of table.querySelectorAll(".line[data-found]")) if (!isSet(line)) line.remove();
  const listed = new Set([...table.querySelectorAll(".line")].map((line) => line.dataset.key));
  for (const line of found.content.querySelectorAll(".line")) {
    line.dataset.found = "yes";
    if (!listed.has(line.dataset.key)) document.getElementById("new-rule").before(line);
  }
  narrow();
}

table?.addEventListener("click", ({ target }) => {
  edits[target.dataset.do]?.(target.closest(".line"), target.closest(".rule"));
});
text?.addEventListener("input", narrow);
if (notListed) {
  text.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(search, 200);
  });
}
text?.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
onlySet?.addEventListener("change", narrow);

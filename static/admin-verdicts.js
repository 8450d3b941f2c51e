// Adds, moves and removes rules, and narrows the table. The server reads the rules in the page's order.
const table = document.querySelector(".verdicts");
const text = document.getElementById("sieve-text");
const onlySet = document.getElementById("sieve-set");
let added = 0;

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

function narrow() {
  const wanted = text.value.trim().toLowerCase();
  for (const line of table.querySelectorAll(".line")) {
    const set = line.querySelector(".rule, [type=radio]:checked:not([value=''])");
    const found = line.querySelector(".about").textContent.toLowerCase().includes(wanted);
    line.hidden = !found || (onlySet.checked && !set);
  }
}

table?.addEventListener("click", ({ target }) => {
  edits[target.dataset.do]?.(target.closest(".line"), target.closest(".rule"));
});
text?.addEventListener("input", narrow);
text?.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
onlySet?.addEventListener("change", narrow);

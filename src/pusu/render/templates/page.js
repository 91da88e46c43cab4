// Asks for the verdict on what is typed. The server escapes the HTML that it sends back.
const KEYSTROKE_MS = 120; // a pause this long sends what is typed
const TYPED_MS = 900; // after a pause this long, a field that cannot be read is marked
const SLOW_MS = 1500; // an answer that takes this long makes the last one stale
const GIVE_UP_MS = 15000;
const WATCH_MS = 3000; // it asks again this often, to notice a changed model or a lost server
const START_OF_NUMBER = /^[-+−]?([.,]?|[\d.,]+e[-+]?)$/i;

const part = (id) => document.getElementById(id);
const fields = () => [...document.querySelectorAll("[data-column]")];
const columnOf = (field) => JSON.parse(field.dataset.column);

let remarks = new Map(); // by column: why the last answer left it out
let typing = null; // the field that has had a keystroke within TYPED_MS
let asking = false;
let changed = false;
let sendTimer, typedTimer;

function tell(id, text) {
  if (part(id).textContent !== text) part(id).textContent = text;
  part(id).hidden = !text;
}

// Only what has changed is replaced, so that a selection survives and a screen reader stays quiet.
const drawn = new Map();
function draw(id, html) {
  if (drawn.get(id) !== html) part(id).innerHTML = html;
  drawn.set(id, html);
}

function complain(problem) {
  tell("problem", problem);
  document.body.classList.toggle("stale", Boolean(problem));
}

function unfinished(field) {
  if (field !== document.activeElement) return false;
  if (field === typing) return true;
  const typed = field.value.trim().toLowerCase();
  if (!field.list) return START_OF_NUMBER.test(typed);
  return [...field.list.options].some((option) => option.value.toLowerCase().startsWith(typed));
}

function markFields() {
  const marked = [];
  let fresh = null; // a new remark on the field that is being filled in
  for (const field of fields()) {
    const remark = unfinished(field) ? "" : (remarks.get(columnOf(field)) ?? "");
    const line = part(field.getAttribute("aria-describedby"));
    if (remark && !line.textContent && field === document.activeElement) fresh = line;
    field.setAttribute("aria-invalid", Boolean(remark));
    tell(line.id, remark);
    if (remark) marked.push(columnOf(field));
  }
  tell("left-out", marked.length ? `Left out until corrected: ${marked.join(", ")}.` : "");
  fresh?.scrollIntoView({ block: "nearest" });
}

// A new model may have other columns and values. What was typed is kept where its column remains.
async function adoptNewModel(signal) {
  const response = await fetch(location.href, { signal });
  if (!response.ok) throw new Error(response.statusText);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  const typed = new Map(fields().map((field) => [field.dataset.column, field.value]));
  const focused = document.activeElement.dataset.column;
  for (const name of ["header", "form"]) document.querySelector(name).replaceWith(fresh.querySelector(name));
  document.querySelector(".desk").className = fresh.querySelector(".desk").className;
  for (const field of fields()) {
    field.value = typed.get(field.dataset.column) ?? "";
    if (field.dataset.column === focused) field.focus({ preventScroll: true });
  }
  tell("replaced", `The model was replaced. Since ${new Date().toLocaleTimeString()}, this page uses the new one.`);
}

function show(answer) {
  draw("verdict", answer.verdict);
  draw("answer", answer.evidence);
  const unknown = "No verdict yet: nothing typed so far is evidence.";
  part("waiting").textContent = answer.evidence ? unknown : "No verdict yet. Fill in what you know.";
  tell("damaged", answer.fault ? `These answers are from the earlier model. ${answer.fault}` : "");
  remarks = new Map(Object.entries(answer.remarks));
  markFields();
}

async function ask() {
  // A field that is not filled in yet is no empty cell, which may be evidence.
  const filled = fields().filter((field) => field.value.trim());
  const row = Object.fromEntries(filled.map((field) => [columnOf(field), field.value]));
  const signal = AbortSignal.timeout(GIVE_UP_MS);
  const slow = setTimeout(complain, SLOW_MS, "The server has not answered yet, so this verdict may be out of date.");
  try {
    const response = await fetch("form", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ rows: [row] }),
      signal,
    });
    const answer = await response.json();
    if (!response.ok) return complain(answer.detail);
    if (answer.edition !== document.querySelector("header").dataset.edition) await adoptNewModel(signal);
    show(answer);
    complain("");
  } catch {
    complain("The server does not answer, so this verdict may be out of date. Is pusu serve still running?");
  } finally {
    clearTimeout(slow);
  }
}

// One request at a time, so that an older answer never replaces a newer one.
async function update() {
  changed = true;
  if (asking) return;
  asking = true;
  while (changed) {
    changed = false;
    await ask();
  }
  asking = false;
}

document.addEventListener("input", (event) => {
  typing = event.target;
  remarks.delete(columnOf(typing));
  markFields();
  clearTimeout(sendTimer);
  clearTimeout(typedTimer);
  sendTimer = setTimeout(update, KEYSTROKE_MS);
  typedTimer = setTimeout(() => {
    typing = null;
    markFields();
  }, TYPED_MS);
});
// By the next turn the focus has moved.
document.addEventListener("focusout", () => setTimeout(markFields));
document.addEventListener("submit", (event) => event.preventDefault());
setInterval(() => document.hidden || asking || update(), WATCH_MS);
update();

// Asks for the explanation of what is typed. The server escapes the HTML that it sends back.
const form = document.querySelector("form");
const problem = document.getElementById("problem");
const answer = document.getElementById("answer");
let asking = false;
let changed = false;

async function ask() {
  // A field that is not filled in yet is no empty cell, which may be evidence. An empty text never is.
  const fields = [...form.querySelectorAll("[data-column]")].filter((field) => field.value || field.matches("textarea"));
  const row = Object.fromEntries(fields.map((field) => [JSON.parse(field.dataset.column), field.value]));
  try {
    const response = await fetch("explain", {
      method: "POST",
      headers: { "Content-Type": "application/json", Accept: "text/html" },
      body: JSON.stringify({ rows: [row] }),
    });
    if (response.ok) answer.innerHTML = await response.text();
    else problem.textContent = (await response.json()).detail;
    problem.hidden = response.ok;
  } catch {
    problem.textContent = "The server does not answer. Is pusu serve still running?";
    problem.hidden = false;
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

form.addEventListener("input", update);
form.addEventListener("submit", (event) => event.preventDefault());
update();

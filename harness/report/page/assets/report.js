"use strict";
// Agents' words only ever become text nodes. The page's policy refuses any string as markup.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const definitions = all(".definition");
const search = document.getElementById("search");

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.flat().filter(Boolean));
  return node;
}

const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;
const note = (words) => el("p", "quiet", words);

// --- One task and trial, with its conditions side by side

const CHECKS = { passed: ["passed", "pass"], failed: ["failed", "fail"], no_data: ["no data", "error"] };

function fold(title, ...children) {
  return el("details", "fold", el("summary", "", title), ...children);
}

function block([label, words]) {
  if (label !== "diff") return [label && el("h6", "", label), el("pre", "", words || "(empty)")];
  const tones = { "+": "s5", "-": "s1", "@": "quiet" };
  return [el("pre", "diff", words.split("\n").map((line) => el("span", tones[line[0]], line + "\n")))];
}

// Nodes come in order, each with its depth. One that has text or children opens.
function tree(nodes, more, noun) {
  const parents = [el("div", "tree")];
  nodes.forEach((node, index) => {
    const depth = node.depth ?? 0;
    const tone = { error: "fail", denied: "gap" }[node.status] ?? "error";
    const head = [
      el("span", "kind", node.kind),
      el("span", "title", node.title),
      node.status !== "ok" && node.status && el("span", `badge ${tone}`, node.status),
    ];
    const opens = node.parts.length || nodes[index + 1]?.depth > depth;
    parents[depth + 1] = el("div", "branch", node.parts.flatMap(block));
    parents[depth].append(
      opens ? el("details", "", el("summary", "node", head), parents[depth + 1]) : el("div", "node", head),
    );
  });
  return [parents[0], more && note(`Cut here, leaving out ${count(more, noun)}. The store has the rest.`)];
}

function marked(word, tone, ...words) {
  return el("li", "", el("span", `badge ${tone}`, word), el("div", "", ...words));
}

function checkItem({ check, outcome, detail }) {
  const [word, tone] = Object.hasOwn(CHECKS, outcome) ? CHECKS[outcome] : ["error", "error"];
  return marked(word, tone, el("code", "", check), detail && note(detail));
}

const reasoningFold = (words) => words && fold("Its reasoning", el("pre", "", words));

function judgeItem(judgment, task, reasoning) {
  const marks = judgment.expectations.map(({ met, evidence }, index) => {
    const [word, tone] = met === null ? ["no mark", "error"] : met ? ["met", "pass"] : ["unmet", "fail"];
    return marked(word, tone, task.expectations[index], evidence && note(evidence));
  });
  const words = [
    el("b", "", judgment.judge),
    !judgment.counts && el("span", "quiet", " (not counted)"),
    " ",
    judgment.reason || reasoning || el("span", "quiet", "gave no reason"),
    judgment.reason && reasoningFold(reasoning),
    marks.length && el("ul", "marks", marks),
  ];
  return el("li", "", el("span", `cell s${judgment.score}`, `${judgment.score}`), el("div", "", words));
}

function pane(condition, trial, task) {
  if (!trial) return el("article", "pane", el("h4", "", condition), note("This trial was not run."));
  const loaded = trial.loaded.length && `loaded ${trial.loaded.join(", ")}`;
  const about = [trial.says, trial.time, loaded].filter(Boolean).join(" · ");
  const reasoning = new Map(Object.entries(trial.reasoning));
  const judges = [
    ...trial.judgments.map((judgment) => judgeItem(judgment, task, reasoning.get(judgment.judge))),
    ...trial.silent.map(([judge, cause]) =>
      marked("no data", "error", el("b", "", judge), " ", cause, reasoningFold(reasoning.get(judge))),
    ),
  ];
  const repeatsCheck = trial.checks.some((check) => check.outcome === "failed");
  const { files, more_files: moreFiles, trace, more_events: moreEvents } = trial;
  return el(
    "article",
    "pane",
    el("h4", "", el("span", `cell ${trial.tone}`, trial.mark), condition, el("span", "quiet", about)),
    trial.cause && !repeatsCheck && el("p", trial.tone === "nodata" ? "cause" : "doubt", trial.cause),
    trial.unseen.length && el("p", "doubt", `No judge could see ${trial.unseen.join(", ")}`),
    trial.answer ? el("pre", "answer", trial.answer) : trial.answer === "" && note("The answer is empty."),
    trial.notes.map(note),
    trial.checks.length && [el("h5", "", "Checks"), el("ul", "marks", trial.checks.map(checkItem))],
    judges.length && [el("h5", "", "Judges"), el("ul", "marks", judges)],
    files?.length && fold(`Changed files (${files.length + moreFiles})`, tree(files, moreFiles, "file")),
    trace && fold(`Trace (${count(trace.length + moreEvents, "step")})`, tree(trace, moreEvents, "step")),
  );
}

function taskView(task, number, trial) {
  const rubric = [
    ["criteria", task.criteria],
    ["expectations", task.expectations.join("\n")],
    ["ideal answer", task.ideal],
    ["fixture", task.fixture],
  ].filter(([, words]) => words);
  return [
    el("h3", "", `Task ${number}, trial ${trial} `, task.name && el("span", "quiet", `named “${task.name}”`)),
    task.prompt ? el("pre", "prompt", task.prompt) : note("This run folder does not keep prompts or reasons."),
    task.error && el("p", "cause", task.error),
    rubric.length && fold("How it is graded", rubric.flatMap(block)),
  ];
}

// Parsed when a definition first opens, so the page's size hardly slows it.
const parsed = new Map();

function dataOf(definition) {
  if (!parsed.has(definition)) {
    parsed.set(definition, JSON.parse(document.getElementById(`data-${definition.id}`).textContent));
  }
  return parsed.get(definition);
}

function choose(button) {
  const definition = button.closest(".definition");
  const line = button.closest("tr");
  const [task, number] = [Number(line.dataset.task), Number(button.dataset.trial)];
  for (const cell of all(".grid button", definition)) {
    cell.tabIndex = cell === button ? 0 : -1;
    cell.setAttribute("aria-pressed", line.contains(cell) && cell.dataset.trial === button.dataset.trial);
  }
  const data = dataOf(definition);
  const trials = data.trials.filter((trial) => trial.task === task && trial.trial === number);
  const panes = data.conditions.map((name) =>
    pane(name, trials.find((trial) => trial.condition === name), data.tasks[task]),
  );
  const view = el("div", "", taskView(data.tasks[task], task, number), el("div", "panes", panes));
  for (const text of all("pre", view)) text.tabIndex = text.textContent.length > 500 ? 0 : -1;
  definition.querySelector(".viewer").replaceChildren(view);
}

function opened(definition) {
  if (!definition.open || parsed.has(definition) || !definition.querySelector(".grid")) return;
  const [task, trial] = dataOf(definition).first;
  const button = definition.querySelector(`[data-task="${task}"] [data-trial="${trial}"]`);
  choose(button);
  const frame = button.closest(".scroll");
  frame.scrollTop += button.getBoundingClientRect().bottom - frame.getBoundingClientRect().bottom + 40;
}

// --- Filtering

let shownGroup = "";

function filter(group = shownGroup) {
  shownGroup = group;
  const words = search.value.toLowerCase().split(/\s+/);
  for (const button of all("[data-show]")) button.setAttribute("aria-pressed", button.dataset.show === group);
  for (const definition of definitions) {
    const inGroup = !group || definition.dataset.group === group;
    definition.hidden = !inGroup || !words.every((word) => definition.dataset.words.includes(word));
  }
  for (const part of all("[data-of]")) part.hidden = document.getElementById(part.dataset.of).hidden;
  for (const part of all(".group")) part.hidden = !part.querySelector(".definition:not([hidden])");
  const shown = definitions.filter((definition) => !definition.hidden).length;
  document.getElementById("matches").textContent =
    shown === definitions.length ? "" : `Showing ${shown} of ${definitions.length}. Escape shows all.`;
}

function showAll() {
  search.value = "";
  filter("");
}

function follow(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target?.matches(".definition")) return;
  if (target.hidden) showAll();
  target.open = true;
  target.scrollIntoView();
  target.querySelector("summary").focus();
}

// --- Keyboard

function step(by) {
  const shown = definitions.filter((definition) => !definition.hidden);
  const at = shown.indexOf(document.activeElement.closest(".definition"));
  shown[at < 0 ? 0 : at + by]?.querySelector("summary").focus();
}

function neighbour(button, key) {
  const line = button.closest("tr");
  const at = all("button", line).indexOf(button);
  const other = { ArrowUp: line.previousElementSibling, ArrowDown: line.nextElementSibling }[key];
  if (other) return all("button", other)[at] ?? all("button", other).at(-1);
  return all("button", line)[at + { ArrowLeft: -1, ArrowRight: 1 }[key]];
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Escape") showAll();
  else if (target === search) {
    if (key !== "Enter" && key !== "ArrowDown") return;
    step(1);
  } else if (key === "/") search.focus();
  else if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else if (key.startsWith("Arrow") && target.matches(".grid button")) {
    const next = neighbour(target, key) ?? target;
    next.focus();
    choose(next);
  } else return;
  event.preventDefault();
});

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
}

document.addEventListener("click", ({ target }) => {
  const control = target.closest("button, a, .grid tr[data-task]");
  if (!control) return;
  if (control.matches(".grid button")) choose(control);
  else if (control.matches("tr")) choose(control.querySelector("button"));
  else if (control.matches("[data-show]")) filter(control.dataset.show);
  else if (control.matches("a")) follow(control.hash);
  else switchTheme();
});
search.addEventListener("input", () => filter());
addEventListener("hashchange", () => follow(location.hash));
for (const definition of definitions) definition.addEventListener("toggle", () => opened(definition));
for (const control of all(".scripted")) control.hidden = false;
follow(location.hash);

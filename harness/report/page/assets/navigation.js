// The address decides what is shown: #VIEW, #verdicts?show=GROUP&q=WORDS, #c-ID, #d-ID[/CONDITION/taskN/trialN].

const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const currentView = () => document.querySelector(".view.current");

const decoded = (words) => orNull(() => decodeURIComponent(words)) ?? words;

// What `use` gives, or null if it throws, as it does where a browser refuses the page its storage.
function orNull(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

function placeOf(link) {
  const [, anchor, condition, task, trial] = link.match(/^#?([^/]*)\/([^/]*)\/task(-?\d+)\/trial(-?\d+)$/) ?? [];
  return anchor && { anchor, condition: decoded(condition), task: Number(task), trial: Number(trial) };
}

// Mail and chat programs encode a link in their own ways, and an id may since have gained an adapter.
function targetOf(name) {
  const named = () => all(".view, .change[id]");
  return (
    byId(name)?.closest("section, .change") ??
    named().find(({ id }) => decoded(id) === decoded(name)) ??
    named().find(({ id }) => id.startsWith(`${name}@`))
  );
}

// --- The filter

const lines = () => all("#verdicts a.line");
const shownGroup = () => document.querySelector('[data-show][aria-pressed="true"]')?.dataset.show ?? "";

function filter(group, query) {
  if (byId("search").value !== query) byId("search").value = query;
  const words = query.toLowerCase().split(/\s+/);
  for (const button of all("[data-show]")) button.setAttribute("aria-pressed", button.dataset.show === group);
  for (const line of lines()) {
    const isInGroup = !group || line.dataset.groups.split(" ").includes(group);
    line.hidden = !isInGroup || !words.every((word) => line.dataset.words.includes(word));
  }
  for (const part of all("#verdicts .group")) part.hidden = !part.querySelector("a:not([hidden])");
  const [shown, total] = [lines().filter((line) => !line.hidden).length, lines().length];
  byId("matches").textContent = shown === total ? "" : `Showing ${shown} of ${total}. Escape shows all.`;
}

function setFilter(group, query) {
  filter(group, query);
  history.replaceState(history.state, "", filterAddress());
}

function filterAddress() {
  const wanted = Object.entries({ show: shownGroup(), q: byId("search").value }).filter(([, value]) => value);
  return wanted.length ? `#verdicts?${new URLSearchParams(wanted)}` : "#verdicts";
}

// Go to the verdicts as they were filtered, and there to the line of the definition that is left.
async function toVerdicts() {
  const left = `#${currentView().id}`;
  remember();
  history.pushState(null, "", filterAddress());
  await route();
  const line = lines().find(({ hash, hidden }) => hash === left && !hidden);
  line?.scrollIntoView({ block: "center" });
  line?.focus();
}

// --- Showing what the address names

async function fillChange(change) {
  for (const slot of change.open ? all("[data-edits]:empty, [data-pair]:empty", change) : []) {
    const { edits, pair } = slot.dataset;
    slot.replaceChildren(el("div", "", edits ? await editsView(edits) : await pairView(pair.split(" ").map(placeOf))));
  }
}

async function showTrial(view, cell) {
  const place = placeOf(cell.hash);
  for (const other of all(".grid .cell", view)) {
    const { task, trial } = placeOf(other.hash);
    other.tabIndex = other === cell ? 0 : -1;
    other.ariaCurrent = other === cell ? "true" : null;
    other.classList.toggle("shown", task === place.task && trial === place.trial);
  }
  const parts = await trialView(place);
  if (!cell.ariaCurrent) return; // another was chosen meanwhile
  view.querySelector(".viewer").replaceChildren(...parts);
  const [grid, task] = [cell.closest(".grid"), cell.closest(".task")];
  const [frame, box] = [grid, task].map((node) => node.getBoundingClientRect());
  grid.scrollTop += Math.min(box.top - frame.top, Math.max(0, box.bottom - frame.bottom));
}

function cellFor(view, wanted) {
  return wanted ? all(".grid .cell", view).find((cell) => isSamePlace(placeOf(cell.hash), wanted)) : undefined;
}

async function route({ byArrow = false } = {}) {
  const address = location.hash;
  const [path, query] = address.slice(1).split("?");
  const [name, ...rest] = path.split("/");
  const target = name ? targetOf(name) : byId("overview");
  const view = (target ?? byId("overview")).closest(".view");
  const hasMoved = view !== currentView();
  currentView().classList.remove("current");
  view.classList.add("current");
  for (const tab of all(".bar nav a")) tab.ariaCurrent = tab.hash === `#${view.dataset.tab}` ? "page" : null;
  root.dataset.title ??= document.title;
  document.title = [view.dataset.title, root.dataset.title].filter(Boolean).join(" · ");
  if (view.id === "overview") {
    const given = new URLSearchParams(query);
    filter(given.get("show") ?? "", given.get("q") ?? "");
  }

  for (let fold = target; (fold = fold?.closest("details")); fold = fold.parentElement) fold.open = true;

  const named = cellFor(view, placeOf(path));
  byId("astray")?.remove();
  if (!target || (rest.length && !named)) {
    const warning = el("p", "doubt", `This report has nothing at #${decoded(path)}.`);
    view.prepend(Object.assign(warning, { id: "astray", role: "alert" }));
  }
  const cell = named ?? cellFor(view, placeOf(view.dataset.first ?? ""));
  await Promise.all([cell && showTrial(view, cell), ...all(".change[open]", view).map(fillChange)]);
  if (address !== location.hash) return;

  const left = history.state;
  const focused = all("a", view)[left?.link];
  const hasLostFocus = hasMoved || !view.contains(document.activeElement);
  const start = target?.matches(".change") ? target.firstElementChild : view.querySelector("h1");
  if (hasLostFocus) (focused || named || start).focus({ preventScroll: true });
  if (left) scrollTo(0, left.top);
  else if (named) bringIntoView(view, { isNew: hasMoved, byArrow });
  else if (target && target !== view) target.scrollIntoView();
  else scrollTo(0, 0);
}

// Chromium drops a change to the history that is made on leaving for another site, so that place is kept apart.
function keepPlace() {
  orNull(() => sessionStorage.setItem("eval-harness place", JSON.stringify({ href: location.href, top: scrollY })));
}

function takeUpPlace() {
  const kept = orNull(() => JSON.parse(sessionStorage.getItem("eval-harness place")));
  orNull(() => sessionStorage.removeItem("eval-harness place"));
  const isBack = performance.getEntriesByType("navigation")[0]?.type !== "navigate";
  if (isBack && kept?.href === location.href) history.replaceState({ ...history.state, top: kept.top }, "");
}

async function arrive() {
  takeUpPlace();
  await route();
  addEventListener("pagehide", keepPlace); // only now is there a place to keep
  // A browser that opens a link jumps to its anchor with the first frame, and drops the focus as it does.
  const start = document.activeElement;
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  if (document.activeElement === document.body) start.focus({ preventScroll: true });
}

// A trial is shown from its top, unless the chosen condition has wrapped below the others, as on a phone.
function bringIntoView(view, { isNew, byArrow }) {
  const parts = [".grid", ".viewer", ".pane", ".pane.chosen"].map((part) => view.querySelector(part));
  const [grid, viewer, first, chosen] = parts.map((part) => part.getBoundingClientRect());
  if (chosen.top > first.top && !byArrow) parts[3].scrollIntoView();
  else if (viewer.left > grid.left) {
    if (isNew || viewer.top < 0 || viewer.top > innerHeight / 2) view.querySelector(".bench").scrollIntoView();
  } else if (!byArrow) parts[1].scrollIntoView();
}

// Back returns to where the reader was, and to the link that they left by. Several may have its address.
function remember(link) {
  history.replaceState({ top: scrollY, link: link ? all("a", currentView()).indexOf(link) : history.state?.link }, "");
}

// --- The keyboard

function neighbour(cell, key) {
  const own = all(".cell", cell.closest(".arm"));
  const across = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (across) return own[own.indexOf(cell) + across];
  const tasks = all(".task", cell.closest(".grid"));
  const next = tasks[tasks.indexOf(cell.closest(".task")) + (key === "ArrowUp" ? -1 : 1)];
  if (!next) return undefined;
  const level = all(".arm", cell.closest(".task")).indexOf(cell.closest(".arm"));
  const cells = all(".cell", all(".arm", next)[level] ?? next);
  return cells[own.indexOf(cell)] ?? cells.at(-1);
}

function step(by) {
  const view = currentView();
  if (view.matches(".definition")) return view.querySelector(`[rel="${by > 0 ? "next" : "prev"}"]`)?.click();
  const stops = all(".change > summary, .more > summary, a.line, a.skill", view).filter((one) => one.checkVisibility());
  const at = stops.indexOf(document.activeElement);
  stops[at < 0 ? 0 : at + by]?.focus();
}

async function search() {
  if (currentView().id !== "overview") await toVerdicts();
  byId("search").focus();
}

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "Escape") {
    if (currentView().id !== "overview") currentView().querySelector('[rel="up"]')?.click();
    else if (shownGroup() || byId("search").value || byId("matches").textContent) setFilter("", "");
  } else if (target === byId("search")) {
    if (key !== "Enter" && key !== "ArrowDown") return;
    lines().find((line) => !line.hidden)?.focus();
  } else if (key === "/") search();
  else if (key === "j" || key === "k") step(key === "j" ? 1 : -1);
  else if (key.startsWith("Arrow") && target.matches(".grid .cell")) {
    const next = neighbour(target, key) ?? target;
    next.focus({ preventScroll: true });
    history.replaceState(null, "", next.hash); // a walk through the grid is one step of Back
    route({ byArrow: true });
  } else return;
  event.preventDefault();
}

// --- The theme, which is kept where the browser allows that

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  orNull(() => localStorage.setItem("eval-harness theme", root.dataset.theme));
}

function onClick(event) {
  const control = event.target.closest("a, #theme, [data-show], .task, .change[id] > summary");
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (control?.matches('.definition [rel="up"]')) {
    event.preventDefault();
    toVerdicts();
  } else if (control?.matches("a")) {
    if (control.hash !== location.hash) return remember(control);
    history.replaceState(null, ""); // the address stays, so no event tells of it
    route();
  } else if (control?.matches("summary")) {
    const change = control.parentElement; // which this click is about to open or close
    history.replaceState(history.state, "", change.open ? "#changes" : `#${change.id}`);
  } else if (control?.matches("#theme")) switchTheme();
  else if (control?.matches("[data-show]")) setFilter(control.dataset.show, byId("search").value);
  else if (control && getSelection().isCollapsed) control.querySelector(".cell").click();
}

root.classList.add("scripted");
root.dataset.theme = orNull(() => localStorage.getItem("eval-harness theme")) ?? "";
history.scrollRestoration = "manual";
addEventListener("DOMContentLoaded", () => {
  document.addEventListener("keydown", onKey);
  document.addEventListener("click", onClick);
  document.addEventListener("toggle", ({ target }) => target.matches(".change") && fillChange(target), true);
  byId("search").addEventListener("input", ({ target }) => setFilter(shownGroup(), target.value));
  addEventListener("hashchange", () => route());
  arrive();
});

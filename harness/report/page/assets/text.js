// Texts and diffs. Agents' words only ever become text nodes: the page's policy refuses any string as markup.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const note = (...words) => el("p", "quiet", words);
const badge = (word, tone) => el("span", `badge ${tone}`, word);

// Children may be nested in arrays, and those that are empty or false are passed over.
function add(node, ...children) {
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  return add(node, children);
}

// What stands for anything that the page has no room for. `whole` is the command that shows it.
const leftOut = (words, whole) => el("span", "cut", `${words} `, el("code", "", whole));
const noRoom = (whole) => leftOut("The page had no room for it. To see it:", whole);

// A text is a string, or the `head` and `tail` of one with the number of characters `cut` between them.
function pieces(text, whole, show = (words) => words) {
  if (typeof text === "string") return show(text);
  return [show(text.head), leftOut(`${count(text.cut, "character")} cut. To see it whole:`, whole), show(text.tail)];
}

function block(text, whole, className = "") {
  const node = el("pre", className, pieces(text, whole));
  if (node.textContent.length > 600 || node.textContent.split("\n").length > 15) node.tabIndex = 0; // it may scroll
  return node;
}

// A changed line, with what it does not share with its counterpart marked.
function marked(line, other) {
  let start = 1;
  let end = 0;
  while (start < line.length && line[start] === other[start]) start++;
  while (end < Math.min(line.length, other.length) - start && line.at(-1 - end) === other.at(-1 - end)) end++;
  while (start > 1 && /\S/.test(line[start - 1])) start--; // whole words, which also keeps a character's halves together
  while (end > 0 && /\S/.test(line.at(-end))) end--;
  const stop = line.length - end;
  return start + end < 4 ? line : [line.slice(0, start), el("mark", "", line.slice(start, stop)), line.slice(stop)];
}

function diffLines(words) {
  const lines = words.split("\n");
  const signs = lines.map((line) => line[0] ?? " ").join("");
  const partner = new Map();
  for (const { 1: gone, 2: added, index } of signs.matchAll(/(-+)(\+*)/g)) {
    if (gone.length !== added.length) continue;
    for (let at = index; at < index + gone.length; at++) partner.set(at, at + gone.length).set(at + gone.length, at);
  }
  const tones = { "+": "added", "-": "removed", "@": "hunk" };
  return lines.map((line, at) =>
    el("span", tones[line[0]], partner.has(at) ? marked(line, lines[partner.get(at)]) : line || " "),
  );
}

function diffBlock(text, whole) {
  const node = el("pre", "diff", pieces(text, whole, diffLines));
  if (node.childElementCount > 15) node.tabIndex = 0;
  return node;
}

// Whether each fold is open, by a name that outlasts the choice of another trial.
const folds = new Map();

// `fill` gives its contents, and is not called until it opens.
function fold(name, isOpen, className, title, fill) {
  const inside = el("div", "inside");
  const node = el("details", className, el("summary", "", title), inside);
  let isFilled = false;
  function filled() {
    if (!node.open || isFilled) return;
    isFilled = true;
    const contents = fill();
    if (contents instanceof Promise) contents.then((found) => add(inside, found));
    else add(inside, contents);
  }
  node.open = folds.get(name) ?? isOpen;
  let was = node.open;
  node.addEventListener("toggle", () => {
    if (node.open !== was) folds.set(name, (was = node.open));
    filled();
  });
  filled();
  return node;
}

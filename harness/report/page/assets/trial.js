// One task and trial, with its conditions side by side.

const CHECKS = { passed: ["passed", "pass"], failed: ["failed", "fail"], no_data: ["no data", "error"] };
const FILE_TONES = { added: "pass", deleted: "fail", modified: "gap" };
const STEP_CLASSES = new Map([["call", "call"], ["skill", "load"], ["sub-agent", "sub-agent"], ["error", "error"]]);
const SPEAKERS = { prompt: "User", message: "Agent" };

const size = (bytes) => (bytes < 1000 ? `${bytes} B` : bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);
const isSamePlace = (one, other) => ["condition", "task", "trial"].every((name) => one[name] === other[name]);
const item = (mark, ...words) => el("li", "", mark, el("div", "", words));
const part = (title, ...children) => el("div", "part", children.flat().some(Boolean) && [title && el("h4", "", title), children]);

// A trial, with the command that shows it whole and the names under which its folds are remembered.
function inContext(trial, data, anchor) {
  const whole = `${data.explain[trial.run]} ${trial.flags}`;
  const kept = `${anchor}/${trial.condition}`;
  return { ...trial, whole, kept, own: `${kept}/${trial.task}/${trial.trial}`, rubric: data.tasks[trial.task] };
}

function partsOf(node, trial) {
  return node.parts.map(({ label, text, diff }) => [
    label && el("p", "caption", label),
    diff ? diffBlock(text || "(the same lines)", trial.whole) : block(text || "(empty)", trial.whole),
  ]);
}

// --- Steps

function stepLabel({ kind, name }) {
  if (kind !== "call") return `${kind} ${name}`.trim();
  const [, server, tool] = name.match(/^mcp__(.+?)__(.+)$/) ?? [];
  return tool ? Object.assign(el("span", "", el("span", "server", `MCP ${server}`), ` ${tool}`), { title: name }) : name;
}

function stepRow(step, name, trial) {
  const tone = { error: "fail", "called wrongly": "fail", denied: "gap" }[step.status] ?? "error";
  const head = [
    el("span", "words", el("b", "", stepLabel(step)), " ", el("span", "title", step.title)),
    step.status && step.status !== "ok" && badge(step.status, tone),
  ];
  const kind = STEP_CLASSES.get(step.kind) ?? "said";
  const saysMore = step.parts.some(({ text }) => text !== step.title);
  if (!saysMore) return el("div", `step ${kind}`, el("div", "still", head));
  return fold(name, false, `step ${kind}`, head, () => partsOf(step, trial));
}

// The steps come in order, each with its depth. A sub-agent's stand in a branch below the one that started it.
function stepList(steps, trial) {
  const branches = [el("div", "steps")];
  for (const step of steps) {
    while (branches.length <= step.depth) branches.push(branches.at(-1).appendChild(el("div", "branch")));
    branches.length = step.depth + 1;
    branches.at(-1).append(stepRow(step, `${trial.own}/step/${step.at}`, trial));
  }
  return branches[0];
}

const numbered = (trial) => trial.trace.map((step, at) => ({ ...step, at }));

function conversation(trial) {
  const stretches = [];
  for (const step of numbered(trial)) {
    if (!step.depth && Object.hasOwn(SPEAKERS, step.kind)) stretches.push(step);
    else if (Array.isArray(stretches.at(-1))) stretches.at(-1).push(step);
    else stretches.push([step]);
  }
  return el("div", "talk", stretches.map((one) => {
    if (Array.isArray(one)) {
      const list = () => stepList(one, trial);
      return one.length > 4 ? fold(`${trial.own}/steps/${one[0].at}`, false, "fold", count(one.length, "step"), list) : list();
    }
    const speaker = SPEAKERS[one.kind] + (one.name ? ` (${one.name})` : "");
    return el("div", `turn ${one.kind === "prompt" ? "theirs" : "ours"}`, el("p", "caption", speaker), el("p", "", pieces(one.parts[0].text, trial.whole)));
  }));
}

// --- Files

async function fileContents(file, trial) {
  const toSave = `${trial.whole} --save work`;
  const isHere = file.file && hasBytes(file.file);
  if (file.unread) return noRoom(toSave);
  return [
    file.picture && isHere && (await picture(file)),
    file.document && [el("p", "caption", "Its text, as judges get it"), await attachedText(file.document, trial.whole)],
    partsOf(file, trial),
    file.file && (isHere ? saveButton(file) : leftOut("The page had no room for the file. To save it:", toSave)),
  ];
}

function fileRow(file, trial) {
  const about = [file.remark, file.bytes !== null && size(file.bytes)].filter(Boolean).join(" · ");
  const head = [
    el("span", "words", el("span", "path", file.path), " ", el("span", "quiet about", about)),
    badge(file.kind, FILE_TONES[file.kind] ?? "skip"),
  ];
  if (!file.file && !file.unread && !file.parts.length) return el("div", "step file", el("div", "still", head));
  const isOpen = Boolean(file.picture && trial.files.length < 12) || trial.files.length < 4;
  return fold(`${trial.kept}/file/${file.path}`, isOpen, "step file", head, () => fileContents(file, trial));
}

// --- Checks and judges

function checkItem({ check, outcome, detail, votes }, trial) {
  const [word, tone] = Object.hasOwn(CHECKS, outcome) ? CHECKS[outcome] : ["error", "error"];
  const cast = votes.map((vote, at) => {
    const mark = vote.passed === null ? badge("no vote", "error") : vote.passed ? badge("PASS", "pass") : badge("FAIL", "fail");
    return replyItem(mark, vote, `${trial.kept}/${check}/${at}`, trial);
  });
  return item(
    badge(word, tone),
    el("code", "", pieces(check, trial.whole)),
    detail && note(pieces(detail, trial.whole)),
    cast.length && el("ul", "marks votes", cast),
  );
}

function judgeItem(judgment, trial) {
  const { judge, score, counts } = judgment;
  const marks = judgment.expectations.map(({ met, evidence: seen }, at) => {
    const [word, tone] = met === null ? ["no mark", "error"] : met ? ["met", "pass"] : ["unmet", "fail"];
    return item(badge(word, tone), trial.rubric.expectations[at], seen && note(seen));
  });
  const mark = score ? el("span", `cell s${score}`, `${score}`) : badge("no data", "error");
  const reply = { ...judgment, aside: score && !counts && " (not counted)", marks };
  return replyItem(mark, reply, `${trial.kept}/judge/${judge}`, trial);
}

// What a judge said in a judgment or a vote, and what it read. `name` begins those of its folds.
function replyItem(mark, { judge, aside, reason, reasoning, evidence, marks = [] }, name, trial) {
  const read = () =>
    evidence ? attachedText(evidence, `${trial.whole} --evidence`) : note("The store has no account of what it was shown.");
  return item(
    mark,
    el("p", "",
      el("b", "", judge),
      aside && el("span", "quiet", aside),
      " ",
      reason || reasoning ? pieces(reason || reasoning, trial.whole) : el("span", "quiet", "gave no reason"),
    ),
    marks.length && el("ul", "marks", marks),
    el("div", "asides",
      reason && reasoning && reasoning !== reason &&
        fold(`${name}/reasoning`, false, "fold", "Its reasoning", () => block(reasoning, trial.whole, "prose")),
      evidence !== undefined && fold(`${name}/evidence`, false, "fold", "What it read", read),
    ),
  );
}

// --- A trial

function paneHead(trial) {
  const loaded = trial.loaded.length && `loaded ${trial.loaded.join(", ")}`;
  const about = [trial.says, trial.time, trial.usage, loaded].filter(Boolean).join(" · ");
  return el("header", "", el("span", `cell ${trial.tone}`, trial.mark), el("div", "", el("h3", "", trial.condition), note(about)));
}

function answerPart(trial) {
  const repeatsCheck = trial.checks.some((check) => check.outcome === "failed");
  const answer = trial.answer ? block(trial.answer, trial.whole, "answer") : trial.answer === "" && note("The answer is empty.");
  return part(
    "",
    trial.cause && !repeatsCheck && el("p", trial.tone === "nodata" ? "cause" : "doubt", pieces(trial.cause, trial.whole)),
    trial.notes.map((words) => note(words)),
    trial.printed && block(trial.printed, trial.whole),
    trial.turns > 1 ? conversation(trial) : answer,
  );
}

// Every pane has the same four parts, some of them empty, so that they line up across conditions.
function pane(trial) {
  const { checks, judgments, files, trace, kept } = trial;
  const fileList = () => el("div", "steps", files.map((file) => fileRow(file, trial)));
  const steps = () => stepList(numbered(trial), trial);
  return el("article", "pane",
    paneHead(trial),
    answerPart(trial),
    el("div", "",
      part(trial.rubric.graders.length ? "Graders" : "Checks", checks.length && el("ul", "marks", checks.map((check) => checkItem(check, trial)))),
      part("Judges", judgments.length && el("ul", "marks", judgments.map((one) => judgeItem(one, trial)))),
      trial.unseen.length && el("p", "doubt", `No judge could see ${trial.unseen.join(", ")}`),
    ),
    el("div", "",
      part("", files.length && fold(`${kept}/files`, true, "section", `Changed files (${files.length})`, fileList)),
      part("", trace.length && trial.turns < 2 && fold(`${kept}/steps`, true, "section", `Steps (${trace.length})`, steps)),
    ),
  );
}

function taskHead(trial) {
  const { rubric, whole } = trial;
  const grading = [
    ["Criteria", rubric.criteria],
    ["Expectations", rubric.expectations.join("\n")],
    ["Checks", rubric.checks.join("\n")],
    ...rubric.graders.map(([name, rule]) => [`Grader ${name}`, rule]),
    ["Ideal answer", rubric.ideal],
    ["Fixture", rubric.fixture],
  ].filter(([, words]) => words);
  const shown = () => grading.map(([label, words]) => [el("p", "caption", label), block(words, whole, "prose")]);
  return el("div", "card asked",
    el("h2", "", `Task ${trial.task}, trial ${trial.trial} `, rubric.name && el("span", "quiet", rubric.name)),
    rubric.prompt ? block(rubric.prompt, whole, "prompt prose") : note("This run folder does not keep prompts or reasons."),
    rubric.error && el("p", "cause", pieces(rubric.error, whole)),
    grading.length && fold("grading", false, "fold", "How it is graded", shown),
  );
}

// `place` has the anchor, condition, task and trial that a link names.
async function trialView(place) {
  const data = await jsonOf(`data-${place.anchor}`);
  const trials = data.trials
    .filter(({ task, trial }) => task === place.task && trial === place.trial)
    .map((trial) => inContext(trial, data, place.anchor));
  const panes = data.conditions.map((name) => {
    const trial = trials.find(({ condition }) => condition === name);
    const node = trial ? pane(trial) : el("article", "pane", el("header", "", el("div", "", el("h3", "", name), note("It has no such trial."))));
    node.classList.toggle("chosen", name === place.condition);
    return node;
  });
  const chosen = trials.find(({ condition }) => condition === place.condition) ?? trials[0];
  return [taskHead(chosen), el("div", "panes", panes), el("p", "quiet whole", "In a terminal: ", el("code", "", chosen.whole))];
}

// --- What changed

async function editsView(id) {
  const { files, whole } = await jsonOf(id);
  return files.map(({ path, kind, diff }) =>
    fold(`${id}/${path}`, files.length < 4, "edit", [el("span", "path", path), badge(kind, FILE_TONES[kind])], () =>
      diff ? diffBlock(diff, whole) : note(diff === null ? "It is not text." : "Its lines are the same."),
    ),
  );
}

async function pairView(places) {
  const data = await jsonOf(`data-${places[0].anchor}`);
  const trials = places.map((place) => {
    const found = data.trials.find((one) => isSamePlace(one, place));
    return inContext(found, data, place.anchor);
  });
  const [, { task, rubric, whole }] = trials;
  const brief = (trial) => {
    const failed = trial.checks.filter(({ outcome }) => outcome !== "passed").map((check) => checkItem(check, trial));
    const marks = [...failed, ...trial.judgments.map((one) => judgeItem({ ...one, expectations: [], evidence: undefined }, trial))];
    return el("article", "pane brief", paneHead(trial), answerPart(trial), part("", marks.length && el("ul", "marks", marks)));
  };
  return [el("h3", "", `Task ${task}`), rubric.prompt && block(rubric.prompt, whole, "prompt prose"), el("div", "panes", trials.map(brief))];
}

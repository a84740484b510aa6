// One shader: its figures, the rules that fired differently, and its assembly side by side.

/** Equal lines that stay in view on either side of a change. */
const CONTEXT_LINES = 5;

/** Rows of a left and a right line number, either of which may be missing. */
function alignLines(left, right) {
  const rows = [];
  let [x, y] = [0, 0];
  for (const [nextX, nextY] of [...commonLines(left.map(shapeOf), right.map(shapeOf)), [left.length, right.length]]) {
    while (x < nextX || y < nextY)
      rows.push({ x: x < nextX ? x++ : undefined, y: y < nextY ? y++ : undefined, differs: true });
    if (x < left.length) rows.push({ differs: state.registers && left[x] !== right[y], x: x++, y: y++ });
  }
  return rows;
}

/** A line, with the words marked that `other` lacks. */
function markWords(line, other) {
  const [words, others] = [line, other].map((text) => text.split(/([\s,]+)/));
  const key = state.registers ? (word) => word : shapeOf;
  const kept = new Set(commonLines(words.map(key), others.map(key)).map(([index]) => index));
  return words.map((word, index) => (kept.has(index) || !word.trim() ? word : element("mark", {}, word)));
}

function lineCells(lines, at, kind, other) {
  const contents = at === undefined ? "" : kind && other !== undefined ? markWords(lines[at], other) : lines[at];
  const number = element("td", { class: "number" }, at === undefined ? "" : `${at + 1}`);
  return [number, element("td", { class: at !== undefined && kind }, contents)];
}

function listingTable(names, rows) {
  const columns = element(
    "colgroup",
    {},
    names.flatMap(() => [element("col", { class: "number" }), element("col")]),
  );
  const head = element(
    "thead",
    {},
    element(
      "tr",
      {},
      names.flatMap((name) => [element("th"), element("th", {}, name)]),
    ),
  );
  return element("table", {}, columns, head, element("tbody", {}, rows));
}

function diffTable(view, left, right) {
  const rows = alignLines(left, right);
  const draw = ({ x, y, differs }) =>
    element(
      "tr",
      {},
      lineCells(left, x, differs && "removed", right[y]),
      lineCells(right, y, differs && "added", left[x]),
    );
  const isNear = (index) =>
    rows.slice(Math.max(index - CONTEXT_LINES, 0), index + CONTEXT_LINES + 1).some((row) => row.differs);
  const drawn = [];
  for (let start = 0, end = 1; start < rows.length; start = end++) {
    while (!isNear(start) && end < rows.length && !isNear(end)) end++;
    const stretch = rows.slice(start, end);
    const onclick = () => {
      fold.replaceWith(...stretch.map(draw));
      byId("listing").focus();
    };
    const button = () => element("button", { type: "button", onclick }, `Show ${plural(stretch.length, "line")} alike`);
    const fold =
      stretch.length > CONTEXT_LINES && element("tr", {}, element("td", { class: "fold", colspan: 4 }, button()));
    drawn.push(...(fold ? [fold] : stretch.map(draw)));
  }
  return listingTable([`Before: ${view.before.name}`, `After: ${view.after.name}`], drawn);
}

async function listing(view, shader) {
  const runs = [view.before, view.after];
  const [left, right] = await Promise.all(
    runs.map(async (run) => (await loadAssembly(run, shader))?.trimEnd().split("\n")),
  );
  const isSame = view.before.code[shader] === view.after.code[shader];
  byId("registers-label").hidden = !left || !right || isSame;
  if (left && right && !isSame) return [diffTable(view, left, right)];
  const [lines, name] = right ? [right, view.after.name] : [left, view.before.name];
  if (lines) {
    const title = view.isPair && isSame ? "The same code in both runs" : name;
    return [
      listingTable(
        [title],
        lines.map((_, at) => element("tr", {}, lineCells(lines, at))),
      ),
    ];
  }
  if (runs.every((run) => run.status[shader] !== OK)) return [];
  const advice = DATA.assemblyIsCut ? "Raise --assembly-limit" : "Compile the runs with --emit asm";
  return [element("p", { class: "muted" }, `This page has no assembly for the shader. ${advice} to see it here.`)];
}

async function figures(view, shader) {
  const row = (name, before, after, mood) => {
    const known = [before, after].filter((value) => value !== undefined);
    const change = after - before ? element("td", { class: mood }, formatSigned(after - before)) : element("td");
    return element(
      "tr",
      {},
      element("td", {}, name),
      element("td", {}, [...new Set(known)].map(format).join(" → ")),
      change,
    );
  };
  const parts = [];
  for (const run of new Set([view.before, view.after])) {
    const message = DATA.messages[run.status[shader] - 1];
    if (message) parts.push(element("p", { class: "failure" }, `${run.name}: ${message}`));
  }
  if (isEdited(view, shader)) parts.push(element("p", {}, "The shader's source changed."));
  const measures = view.summaries.flatMap((measure) => {
    const [before, after] = [figureOf(view.before, measure, shader), figureOf(view.after, measure, shader)];
    return (before ?? after) === undefined
      ? []
      : [row(measure.name, before, after, isNoisy(measure) ? "muted" : moodOf(measure, before, after))];
  });
  const sides = element("tr", {}, element("th", { colspan: 3 }, `Before: ${view.before.name} → After: ${view.after.name}`));
  parts.push(element("h3", {}, "Figures"), element("table", {}, view.isPair && sides, measures));

  const rules = [];
  // An edit explains whatever else differs.
  if (DATA.compiler && !isEdited(view, shader) && differ(view.before.code[shader], view.after.code[shader])) {
    await forEachDifferentFiring(
      view,
      (each) => each === shader,
      (_, rule, before, after) => {
        rules.push(row(DATA.compiler.rules[rule], before, after, "muted"));
      },
    );
  }
  return rules.length
    ? [...parts, element("h3", {}, "Rules that fired differently"), element("table", {}, rules)]
    : parts;
}

async function drawShader(view, shader, isCurrent) {
  const dialog = byId("shader");
  if (view.names[shader] === undefined) return dialog.close();
  const [left, right] = await Promise.all([figures(view, shader), listing(view, shader)]);
  if (!isCurrent()) return;
  byId("shader-name").textContent = view.names[shader];
  byId("figures").replaceChildren(...left);
  byId("listing").replaceChildren(...right);
  const place = listed.indexOf(shader);
  for (const [id, next] of [
    ["previous-shader", listed[place - 1]],
    ["next-shader", listed[place + 1]],
  ]) {
    byId(id).disabled = place < 0 || next === undefined;
    byId(id).onclick = () => choose({ shader: next });
  }
  const isNew = !dialog.open || dialog.dataset.shader !== `${shader}`;
  if (!dialog.open) {
    dialog.showModal();
    byId("listing").focus({ preventScroll: true });
  }
  // Ticking the box leaves the reader where they are.
  if (isNew) for (const pane of dialog.querySelectorAll(".panes, .panes > *")) pane.scrollTop = 0;
  dialog.dataset.shader = shader;
}

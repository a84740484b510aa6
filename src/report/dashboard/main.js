// The reader's choices, which live in the address so that a view can be linked to, and what each of them redraws.

const DEFAULTS = {
  before: Math.max(DATA.runs.length - 2, 0),
  after: DATA.runs.length - 1,
  target: 0,
  aside: true,
  unique: false,
  measure: "",
  show: "all",
  stage: "",
  application: "",
  filter: "",
  sort: "",
  direction: -1,
  shader: -1,
  registers: false,
};

const state = { ...DEFAULTS };
for (const [name, text] of new URLSearchParams(location.hash.slice(1))) {
  const value = { string: text, number: Number(text), boolean: text === "true" }[typeof DEFAULTS[name]];
  const list = { before: DATA.runs, after: DATA.runs, target: DATA.targets }[name];
  if (value !== undefined && (!list || value in list)) state[name] = value;
}

/** What each part of the page was last drawn from. */
const drawnFrom = {};
let comparison;
let drawing = 0;

/** If `inputs` are not those that the part was drawn from, gives a test of whether they are still the latest. */
function outdated(part, ...inputs) {
  const key = JSON.stringify(inputs);
  if (drawnFrom[part] === key) return undefined;
  drawnFrom[part] = key;
  return () => drawnFrom[part] === key;
}

async function draw() {
  const runs = [state.before, state.after, state.target, state.aside, state.unique];
  if (outdated("comparison", runs)) comparison = compareRuns({ ...state });
  const awaited = comparison;
  const view = await awaited;
  if (awaited !== comparison) return;
  const hasChanged = (each) => each.helped + each.hurt > 0 && !each.isTime;
  const measure =
    view.measures.find(({ name }) => name === state.measure) ?? view.measures.find(hasChanged) ?? view.measures[0];

  const focused = document.activeElement.id;
  if (outdated("measures", runs)) {
    drawControls(view);
    drawMeasures(view, measure);
  }
  if (outdated("headline", runs, measure?.name)) drawHeadline(view, measure);
  const { show, stage, application, filter, sort, direction, shader, registers } = state;
  if (outdated("table", runs, measure?.name, show, stage, application, filter, sort, direction))
    drawTable(view, measure);
  if (focused.startsWith("sort-")) byId(focused)?.focus();
  performance.mark("table");

  const isShaderCurrent = outdated("shader", runs, shader, registers);
  if (isShaderCurrent) await drawShader(view, shader, isShaderCurrent);
  const areChartsCurrent = outdated("charts", runs, measure?.name, document.documentElement.dataset.theme);
  if (areChartsCurrent) await drawCharts(view, measure, areChartsCurrent);
  performance.mark("charts");
}

async function choose(changes) {
  Object.assign(state, changes);
  const chosen = Object.entries(state).filter(([name, value]) => value !== DEFAULTS[name]);
  history.replaceState(null, "", `#${new URLSearchParams(chosen)}`);
  drawing++;
  document.body.ariaBusy = true;
  try {
    await draw();
  } catch (error) {
    byId("headline").textContent = `The page failed: ${error}`;
    throw error;
  } finally {
    document.body.ariaBusy = --drawing > 0;
  }
}

function drawControls(view) {
  const runs = DATA.runs.map(({ name }, index) => [index, name]);
  fillSelect("before", runs, state.before);
  fillSelect("after", runs, state.after);
  fillSelect("target", [...DATA.targets.entries()], state.target);
  byId("before-label").hidden = runs.length < 2;
  byId("after-name").textContent = runs.length < 2 ? "Run" : "After";
  byId("target-label").hidden = !DATA.targets[0];
  byId("unique-label").hidden = !view.hasCopies;
  byId("aside-label").hidden = view.setAside === 0;
  byId("aside-text").textContent = `Set aside ${format(view.setAside)} with other loops or wave size`;
}

for (const name of ["before", "after", "target"])
  byId(name).onchange = ({ target }) => choose({ [name]: Number(target.value) });
for (const name of ["show", "stage", "application"])
  byId(name).onchange = ({ target }) => choose({ [name]: target.value });
for (const name of ["aside", "unique", "registers"]) {
  byId(name).checked = state[name];
  byId(name).onchange = ({ target }) => choose({ [name]: target.checked });
}
byId("filter").value = state.filter;
byId("filter").oninput = ({ target }) => choose({ filter: target.value });
byId("close").onclick = () => byId("shader").close();
byId("shader").onclose = ({ target }) => target.open || choose({ shader: -1 });
byId("shader").onclick = ({ target }) => target === byId("shader") && target.close();
addEventListener("theme", () => choose({}));

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const row = event.target.closest?.("#rows tr");
  const actions = byId("shader").open
    ? { ArrowLeft: () => byId("previous-shader").click(), ArrowRight: () => byId("next-shader").click() }
    : {
        "/": event.target !== byId("filter") && (() => byId("filter").focus()),
        ArrowUp: row && (() => row.previousSibling?.querySelector("button").focus()),
        ArrowDown: row && (() => row.nextSibling?.querySelector("button").focus()),
      };
  if (!actions[event.key]) return;
  event.preventDefault();
  actions[event.key]();
});

choose({});

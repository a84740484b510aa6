// What each of the reader's choices redraws.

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
  if (outdated("comparison", runs)) comparison = compareOnAllTargets({ ...state });
  const awaited = comparison;
  const view = await awaited;
  if (awaited !== comparison) return;
  const measure = leadingMeasure(view, state.measure);

  const focused = document.activeElement.id;
  if (outdated("measures", runs)) {
    drawControls(view);
    drawMeasures(view, measure);
  }
  for (const radio of document.getElementsByName("measure")) radio.checked = radio.value === measure?.name;
  if (outdated("headline", runs, state.measure)) drawHeadline(view, measure);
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

function choose(changes) {
  writeAddress(changes);
  return redraw();
}

async function redraw() {
  for (const name of ["aside", "unique", "registers"]) byId(name).checked = state[name];
  if (byId("filter").value !== state.filter) byId("filter").value = state.filter;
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

function followAddress() {
  readAddress();
  redraw();
}

function drawControls(view) {
  const runs = DATA.runs.map(({ name }, index) => [index, name]);
  fillSelect("before", runs, state.before);
  fillSelect("after", runs, state.after);
  fillSelect("target", [...DATA.targets.entries()], view.targetIndex);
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
for (const name of ["aside", "unique", "registers"])
  byId(name).onchange = ({ target }) => choose({ [name]: target.checked });
byId("filter").oninput = ({ target }) => choose({ filter: target.value });
byId("close").onclick = () => byId("shader").close();
byId("shader").onclose = ({ target }) => target.open || choose({ shader: -1 });
// A handler that gave `false` would cancel the click on whatever is in the dialog.
byId("shader").addEventListener("click", ({ target }) => target === byId("shader") && target.close());
addEventListener("theme", redraw);
addEventListener("popstate", followAddress);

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

followAddress();

// The charts that are about all runs. Each run is compared with the one before it, just as the cards compare two.

const isHistory = DATA.runs.length > 2;

/** For each run but the first, each measure's totals and counts beside the run before. */
const loadSteps = remember(async (options) => {
  const steps = [];
  for (let after = 1; after < DATA.runs.length; after++) {
    const { summaries } = await compareRuns({ ...JSON.parse(options), before: after - 1, after });
    steps.push(summaries.map(({ before, after, helped, hurt, count }) => ({ before, after, helped, hurt, count })));
  }
  return steps;
});

async function stepsOf(view, measure) {
  const { aside, unique } = view.choice;
  const steps = await loadSteps(JSON.stringify({ target: view.targetIndex, aside, unique }));
  return steps.map((step) => step[measure.index]);
}

function describeStep(measure, { before, after, helped, hurt, count }, run) {
  const change = `${measure.name} ${formatChange(before, after)}: ${format(before)} → ${format(after)}`;
  const counts = `${format(helped)} helped, ${format(hurt)} hurt, of ${plural(count, "shader")}`;
  return [DATA.runs[run].name, ...(count ? [change, counts] : ["No shader to compare"])].map(plain).join("<br>");
}

function trendAxis() {
  const x = DATA.runs.map((_, index) => index);
  const step = Math.ceil(DATA.runs.length / 12);
  const tickvals = x.filter((index) => (x.length - 1 - index) % step === 0);
  const ticktext = tickvals.map((index) => shortened(DATA.runs[index].name));
  return [x, { tickvals, ticktext, showgrid: false, zeroline: false, automargin: true }];
}

const compareWithPrevious = (point) => choose({ before: Math.max(point.x - 1, 0), after: point.x });

async function trendChart(view, measure) {
  if (DATA.runs.length < 2) return;
  const steps = await stepsOf(view, measure);
  if (steps.every(({ count }) => count === 0)) return;
  // A step from zero has no percentage, so then the differences are added up.
  const isRelative = steps.every(({ before, after }) => before > 0 || before === after);
  const y = [0];
  for (const { before, after } of steps)
    y.push(isRelative ? (y.at(-1) + 100) * (before === after ? 1 : after / before) - 100 : y.at(-1) + after - before);
  const [x, xaxis] = trendAxis();
  const hovertext = [plain(DATA.runs[0].name), ...steps.map((step, index) => describeStep(measure, step, index + 1))];
  const size = x.map((index) => (index === view.before.index || index === view.after.index ? 12 : 6));
  const color = colour("accent");
  const marker = { color, size, opacity: 1, line: { width: 0 } };
  return {
    title: `Trend of ${measure.name}`,
    note: `Since the first run. Each step counts the shaders that its two runs share.${isHistory ? " Click a run to see what it changed." : ""}`,
    isWide: isHistory,
    traces: [{ x, y, hovertext, hoverinfo: "text", mode: "lines+markers", line: { color }, marker }],
    layout: { xaxis, yaxis: { ticksuffix: isRelative ? "%" : "" } },
    onclick: compareWithPrevious,
  };
}

async function allTrendsChart(view) {
  if (!isHistory) return;
  const rows = [];
  for (const measure of view.summaries.filter((each) => !isNoisy(each))) {
    const steps = await stepsOf(view, measure);
    if (steps.some(({ before, after }) => before !== after)) rows.push({ measure, steps });
  }
  if (rows.length === 0) return;
  // A change of a tenth gets the full colour, and one of a thousandth can still be seen.
  const heat = ({ worse }, { before, after, count }) =>
    count ? worse * Math.sign(after - before) * Math.min(Math.cbrt((Math.abs(after - before) * 10) / (before || 1)), 1) : null;
  const z = rows.map(({ measure, steps }) => steps.map((step) => heat(measure, step)));
  const hovertext = rows.map(({ measure, steps }) => steps.map((step, index) => describeStep(measure, step, index + 1)));
  const colorscale = ["helped", "page", "hurt"].map((name, index) => [index / 2, colour(name)]);
  const y = rows.map(({ measure }) => plain(measure.name));
  const [x, xaxis] = trendAxis();
  const first = xaxis.tickvals[0] === 0 ? 1 : 0;
  const look = { zmin: -1, zmax: 1, colorscale, showscale: false, xgap: 3, ygap: 3 };
  return {
    title: "Every measure, run by run",
    note: "Each run against the one before it: teal is helped, and orange is hurt.",
    isWide: true,
    height: 40 + 16 * y.length,
    traces: [{ type: "heatmap", x: x.slice(1), y, z, hovertext, hoverinfo: "text", ...look }],
    layout: {
      xaxis: { ...xaxis, tickvals: xaxis.tickvals.slice(first), ticktext: xaxis.ticktext.slice(first) },
      margin: { l: labelRoom(y) },
      yaxis: { type: "category", autorange: "reversed", showgrid: false },
    },
    onclick: compareWithPrevious,
  };
}

// The charts that are about all runs.

const isHistory = DATA.runs.length > 2;

function trendAxis() {
  const [x, step] = [DATA.runs.map((_, index) => index), Math.ceil(DATA.runs.length / 12)];
  const tickvals = x.filter((index) => (x.length - 1 - index) % step === 0);
  return [
    x,
    {
      tickvals,
      ticktext: tickvals.map((index) => shortened(DATA.runs[index].name)),
      showgrid: false,
      zeroline: false,
      automargin: true,
    },
  ];
}

const compareWithPrevious = (point) => choose({ before: Math.max(point.x - 1, 0), after: point.x });

function trendChart(view, measure) {
  const { shaders, totals } = DATA.trends[view.targetIndex];
  if (DATA.runs.length < 2 || shaders === 0) return;
  const [[x, xaxis], y] = [trendAxis(), totals[measure.index]];
  const hovertext = x.map((index) => `${plain(DATA.runs[index].name)}<br>${format(y[index])}`);
  const size = x.map((index) => (index === view.before.index || index === view.after.index ? 12 : 6));
  const color = colour("accent");
  return {
    title: `Trend of ${measure.name}`,
    note: `Over the ${plural(shaders, "shader")} that every run has.${isHistory ? " Click a run to see what it changed." : ""}`,
    isWide: isHistory,
    traces: [
      {
        x,
        y,
        hovertext,
        hoverinfo: "text",
        mode: "lines+markers",
        line: { color },
        marker: { color, size, opacity: 1, line: { width: 0 } },
      },
    ],
    layout: { xaxis },
    onclick: compareWithPrevious,
  };
}

function allTrendsChart(view) {
  const [{ totals }, [x, xaxis]] = [DATA.trends[view.targetIndex], trendAxis()];
  const steps = (measure) => totals[measure.index].map((now, run, all) => [all[run - 1] ?? now, now]).slice(1);
  const moved = view.measures.filter(
    (measure) => !isNoisy(measure) && steps(measure).some(([old, now]) => now !== null && old !== now),
  );
  if (!isHistory || moved.length === 0) return;
  const cells = (each) =>
    moved.map((measure) =>
      steps(measure).map(([old, now], run) => (now === null ? null : each(measure, old, now, run + 1))),
    );
  // A change of a tenth gets the full colour, and one of a thousandth can still be seen.
  const z = cells(
    ({ worse }, old, now) =>
      worse * Math.sign(now - old) * Math.min(Math.cbrt((Math.abs(now - old) * 10) / (old || 1)), 1),
  );
  const hovertext = cells(({ name }, old, now, run) =>
    plain(`${DATA.runs[run].name}: ${name} ${formatChange(old, now)}`),
  );
  const colorscale = [
    [0, colour("helped")],
    [0.5, colour("page")],
    [1, colour("hurt")],
  ];
  const y = moved.map((measure) => plain(measure.name));
  const first = xaxis.tickvals[0] === 0 ? 1 : 0;
  return {
    title: "Every measure, run by run",
    note: "Each run against the one before it: teal is helped, and orange is hurt.",
    isWide: true,
    height: 40 + 16 * y.length,
    traces: [
      {
        type: "heatmap",
        x: x.slice(1),
        y,
        z,
        zmin: -1,
        zmax: 1,
        colorscale,
        showscale: false,
        xgap: 3,
        ygap: 3,
        hovertext,
        hoverinfo: "text",
      },
    ],
    layout: {
      xaxis: { ...xaxis, tickvals: xaxis.tickvals.slice(first), ticktext: xaxis.ticktext.slice(first) },
      margin: { l: labelRoom(y) },
      yaxis: { type: "category", autorange: "reversed", showgrid: false },
    },
    onclick: compareWithPrevious,
  };
}

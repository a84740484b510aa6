// Which charts the page has, and how Plotly draws them.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** Plotly reads some tags in its labels. */
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const shortened = (text) => plain(text.length > 30 ? `…${text.slice(-29)}` : text);

/** Pixels for labels at the left. Plotly can measure them, but draws the chart twice to do so. */
const labelRoom = (labels) => 16 + 6.4 * Math.min(Math.max(...labels.map((label) => label.length)), 30);

/** Horizontal bars, the first at the top. Rows go by number, since two labels may be shortened alike. */
function barChart(labels, series, layout = {}) {
  const y = labels.map((_, row) => row);
  const yaxis = {
    tickvals: y,
    ticktext: labels.map(shortened),
    range: [Math.max(y.length, 5) - 0.5, -0.5],
    showgrid: false,
    zeroline: false,
  };
  const traces = series.map((each) => ({ type: "bar", orientation: "h", y, hoverinfo: "text", ...each }));
  return { traces, layout: { yaxis, margin: { l: labelRoom(labels) }, bargap: 0.3, ...layout } };
}

function plot(area, { traces, layout, onclick }) {
  const axis = (given) => ({
    gridcolor: colour("line"),
    zerolinecolor: colour("line"),
    ticks: "outside",
    ticklen: 4,
    tickcolor: "transparent",
    fixedrange: true,
    ...given,
    title: { ...given?.title, standoff: 6 },
  });
  const common = {
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: colour("sans"), size: 11, color: colour("muted") },
    hoverlabel: { bgcolor: colour("ink"), bordercolor: colour("ink"), font: { color: colour("card") }, align: "left" },
    legend: { orientation: "h", x: 1, xanchor: "right", y: 1, yanchor: "bottom" },
    showlegend: false,
  };
  const margin = {
    l: layout.yaxis?.title ? 56 : 46,
    r: 14,
    t: layout.showlegend ? 30 : 8,
    b: layout.xaxis?.title ? 46 : 30,
  };
  const whole = {
    ...common,
    ...layout,
    margin: { ...margin, ...layout.margin },
    xaxis: axis(layout.xaxis),
    yaxis: axis(layout.yaxis),
  };
  Plotly.newPlot(area, traces, whole, { displayModeBar: false, responsive: true });
  if (onclick) area.on("plotly_click", ({ points }) => onclick(points[0]));
}

const nextTask = () => new Promise((resume) => setTimeout(resume));

/** Draws one chart at a time, so that the page answers meanwhile. Stops once `isCurrent` says so. */
async function drawCharts(view, measure, isCurrent) {
  const named = (...names) => view.measures.find(({ name }) => names.includes(name));
  const fixed = [
    [named("waves_per_simd", "waves", "threads"), "Occupancy"],
    [named("vgprs"), "Vector registers"],
    [named("sgprs"), "Scalar registers"],
  ];
  const own = !view.isPair && !fixed.some(([each]) => each === measure) ? [[measure, "Distribution"]] : [];
  const makers = [
    ...[scatterChart, histogramChart, blameChart, largestChart],
    ...own.map(
      ([each, title]) =>
        () =>
          distributionChart(view, each, title),
    ),
    ...(view.isPair ? [trendChart, allTrendsChart] : [applicationChart, trendChart, allTrendsChart]),
    ...fixed.map(
      ([each, title]) =>
        () =>
          distributionChart(view, each, title),
    ),
    ...(view.isPair ? [applicationChart] : []),
    throughputChart,
    passChart,
    workChart,
    workChangeChart,
    firingChart,
  ];
  const charts = [];
  for (const make of measure ? makers : []) charts.push(await make(view, measure));
  if (!isCurrent()) return;

  for (const area of document.querySelectorAll(".plot")) window.Plotly?.purge(area);
  const figures = charts.filter(Boolean).map((chart) => {
    const area = element("div", {
      class: "plot",
      style: `min-height: ${chart.height ?? 0}px`,
      role: "img",
      "aria-label": `${chart.title}. ${chart.note}`,
    });
    const caption = element(
      "figcaption",
      {},
      element("h3", {}, chart.title),
      element("p", { class: "muted" }, chart.note),
    );
    return { chart, area, frame: element("figure", { class: chart.isWide ? "card half" : "card" }, caption, area) };
  });
  byId("charts").replaceChildren(...figures.map(({ frame }) => frame));
  for (const { chart, area } of figures) {
    await nextTask();
    if (!isCurrent()) return;
    if (!window.Plotly) document.head.append(element("script", {}, byId("plotly").textContent));
    plot(area, chart);
    if (area.getBoundingClientRect().top < innerHeight) performance.mark("visible");
  }
}

// The charts. Each function gives a title, a note, Plotly's traces and layout, or nothing if it has nothing to show.

const BARS = 10;
/** SVG draws this many points quickly, and no eye tells more apart. */
const MOST_POINTS = 1200;

function forEachChange(view, measure, each) {
  const [before, after] = [view.before.measures[measure.index], view.after.measures[measure.index]];
  const changed = those(measure.shaders, (shader) => differ(before[shader], after[shader]));
  changed.forEach((shader) => each(shader, decode(measure, before[shader]), decode(measure, after[shader])));
}

/** The runs that a chart sets side by side, with their colours. */
function shownRuns(view) {
  const runs = [
    [view.before, "earlier"],
    [view.after, "accent"],
  ].slice(view.isPair ? 0 : 1);
  return runs.map(([run, shade]) => ({ run, name: shortened(run.name), marker: { color: colour(shade) } }));
}

function scatterChart(view, measure) {
  if (measure.helped + measure.hurt === 0) return;
  let [changes, least, most] = [[], Infinity, 0];
  forEachChange(view, measure, (shader, before, after) => {
    changes.push({ shader, before, after, count: 1 });
    least = Math.min(least, before, after);
    most = Math.max(most, before, after);
  });
  const isLog = least > 0 && most > 30 * least;
  const place = isLog ? Math.log10 : (value) => value;
  const [low, span] = [place(least), place(most) - place(least)];
  // Points in one cell become one, so outliers all stay.
  for (let cells = 600; cells === 600 || changes.length > MOST_POINTS; cells = Math.floor(cells * 0.7)) {
    const merged = new Map();
    const cell = (value) => Math.round(((place(value) - low) / span) * cells);
    for (const change of changes) {
      const key = (cell(change.before) * 1024 + cell(change.after)) * 2 + (change.after > change.before);
      if (merged.has(key)) merged.get(key).count += change.count;
      else merged.set(key, change);
    }
    changes = [...merged.values()];
  }
  const points = (mood) => {
    const some = changes.filter(({ before, after }) => moodOf(measure, before, after) === mood);
    const describe = ({ shader, before, after, count }) =>
      `${plain(view.names[shader])}<br>${format(before)} → ${format(after)} (${plain(formatChange(before, after))})` +
      (count > 1 ? `<br>and ${format(count - 1)} more here` : "");
    const size = some.map(({ count }) => 5 + Math.min(Math.log2(count), 7));
    return {
      x: some.map(({ before }) => before),
      y: some.map(({ after }) => after),
      customdata: some.map(({ shader }) => shader),
      hovertext: some.map(describe),
      hoverinfo: "text",
      mode: "markers",
      marker: { color: colour(mood), size, opacity: 0.65, line: { width: 0 } },
    };
  };
  const line = { color: colour("earlier"), width: 1 };
  const diagonal = { x: [least, most], y: [least, most], mode: "lines", line, hoverinfo: "skip" };
  const axis = (text) => ({ title: { text }, fixedrange: false, ...(isLog && { type: "log", dtick: 1 }) });
  return {
    title: "Before and after",
    note: "Each shader that changed. Click one, or drag to zoom.",
    traces: [diagonal, points("helped"), points("hurt")],
    layout: { xaxis: axis(`${plain(measure.name)} before`), yaxis: axis("after") },
    onclick: (point) => choose({ shader: point.customdata }),
  };
}

function histogramChart(view, measure) {
  if (measure.helped + measure.hurt === 0) return;
  // Most changes are small and a few are huge, so the bins widen outwards.
  const edges = [1, 2, 5, 10, 20, 50];
  const sizes = ["<1", "1–2", "2–5", "5–10", "10–20", "20–50", ">50"];
  const counts = Array(2 * sizes.length).fill(0);
  forEachChange(view, measure, (_, before, after) => {
    const percent = (Math.abs(after - before) * 100) / before;
    let size = 0;
    while (percent >= edges[size]) size++;
    counts[after < before ? sizes.length - 1 - size : sizes.length + size]++;
  });
  const [x, labels] = [counts.map((_, bin) => bin), [...sizes.toReversed(), ...sizes].map(plain)];
  const rose = (bin) => bin >= sizes.length;
  const color = x.map((bin) => colour(moodOf(measure, 0, rose(bin) ? 1 : -1)));
  const hovertext = x.map(
    (bin) => `${plural(counts[bin], "shader")} ${rose(bin) ? "rose" : "fell"} by ${labels[bin]}%`,
  );
  const xaxis = {
    tickvals: x,
    ticktext: labels,
    tickangle: -45,
    showgrid: false,
    zeroline: false,
    title: { text: "← fell by %    rose by % →" },
  };
  return {
    title: "Size of the changes",
    note: `Shaders, by their change in ${measure.name}.`,
    traces: [{ type: "bar", x, y: counts, marker: { color }, hovertext, hoverinfo: "text" }],
    layout: { xaxis, margin: { b: 64 }, bargap: 0.12 },
  };
}

async function blameChart(view, measure) {
  if (!DATA.compiler || measure.isTime || measure.helped + measure.hurt === 0) return;
  const moods = Array(DATA.shaders);
  forEachChange(view, measure, (shader, before, after) => (moods[shader] = moodOf(measure, before, after)));
  const rules = DATA.compiler.rules.map((name) => ({ name, helped: 0, hurt: 0, before: 0, after: 0 }));
  // An edit explains whatever else differs in its shader.
  const edits = { name: "source edited", helped: 0, hurt: 0, isEdit: true };
  moods.forEach((mood, shader) => isEdited(view, shader) && edits[mood]++);
  await forEachDifferentFiring(
    view,
    (shader) => moods[shader] && !isEdited(view, shader),
    (shader, rule, before, after) => {
      rules[rule][moods[shader]]++;
      rules[rule].before += before;
      rules[rule].after += after;
    },
  );
  const [shaders, isOneSided] = [(rule) => rule.helped + rule.hurt, (rule) => rule.before * rule.after === 0];
  const isSwitched = ({ name }) =>
    view.before.options.disable?.includes(name) !== view.after.options.disable?.includes(name);
  // The order of `rank` in blame.rs.
  const order = (a, b) => shaders(b) - shaders(a) || isSwitched(b) - isSwitched(a) || isOneSided(b) - isOneSided(a);
  const top = [edits, ...rules].filter(shaders).sort(order).slice(0, BARS);
  if (top.length === 0) return;
  const series = ["helped", "hurt"].map((mood) => ({
    x: top.map((rule) => rule[mood]),
    marker: { color: colour(mood) },
    hovertext: top.map(
      (rule) =>
        `${plural(rule[mood], "shader")} ${mood}` +
        (rule.isEdit ? "" : `<br>firings: ${format(rule.before)} → ${format(rule.after)}`),
    ),
  }));
  return {
    title: top.every((rule) => rule.isEdit) ? "What changed" : "Rules that fired differently",
    note: "In the shaders that changed. For a rule it is a correlation: --disable confirms it.",
    ...barChart(
      top.map((rule) => rule.name),
      series,
      { barmode: "stack", xaxis: { title: { text: "shaders" } } },
    ),
  };
}

function applicationChart(view, measure) {
  if (DATA.applications.length < 2 || (view.isPair && measure.helped + measure.hurt === 0)) return;
  const totals = DATA.applications.map((name) => ({ name, before: 0, after: 0, count: 0 }));
  for (const shader of measure.shaders) {
    const [before, after] = [figureOf(view.before, measure, shader), figureOf(view.after, measure, shader)];
    if (before === undefined || after === undefined) continue;
    const total = totals[view.application[shader]];
    total.before += before;
    total.after += after;
    total.count++;
  }
  const size = ({ before, after, count }) =>
    view.isPair ? ((after - before) * 100) / (before || after) : after / count;
  const top = totals
    .filter(size)
    .sort((a, b) => Math.abs(size(b)) - Math.abs(size(a)))
    .slice(0, BARS);
  const bars = {
    x: top.map(size),
    marker: { color: top.map(({ before, after }) => colour(view.isPair ? moodOf(measure, before, after) : "accent")) },
    hovertext: top.map(
      (total) => `${format(size(total))}${view.isPair ? "%" : ""} over ${plural(total.count, "shader")}`,
    ),
  };
  return {
    title: "Applications",
    note: view.isPair ? `The largest changes in total ${measure.name}.` : `The highest means of ${measure.name}.`,
    ...barChart(
      top.map((total) => total.name),
      [bars],
      { xaxis: { ticksuffix: view.isPair ? "%" : "" } },
    ),
    onclick: (point) => showInTable({ application: top[point.pointIndex].name }),
  };
}

function largestChart(view, measure) {
  if (view.isPair || measure.most === 0) return;
  const column = view.after.measures[measure.index];
  const known = those(measure.shaders, (shader) => column[shader] !== NONE);
  const top = [...sortShaders(view, known, { value: (shader) => column[shader] }, -measure.worse).slice(0, BARS)];
  const x = top.map((shader) => figureOf(view.after, measure, shader));
  const hovertext = top.map((shader, row) => `${plain(view.names[shader])}<br>${format(x[row])}`);
  return {
    title: `${measure.worse > 0 ? "Highest" : "Lowest"} in ${measure.name}`,
    note: "Click a shader to open it.",
    ...barChart(
      top.map((shader) => view.names[shader]),
      [{ x, hovertext, marker: { color: colour("accent") } }],
    ),
    onclick: (point) => choose({ shader: top[point.pointIndex] }),
  };
}

function distributionChart(view, measure, title) {
  if (!measure || measure.most === 0) return;
  const runs = shownRuns(view).map((shown) => {
    const [tally, column] = [[], shown.run.measures[measure.index]];
    measure.shaders.forEach((shader) => (tally[column[shader]] = (tally[column[shader]] ?? 0) + 1));
    const counts = new Map(Object.entries(tally).map(([value, count]) => [Number(value), count]));
    counts.delete(NONE);
    return { ...shown, counts };
  });
  const values = [...new Set(runs.flatMap(({ counts }) => [...counts.keys()]))].sort((a, b) => a - b);
  // Some generations give every wave the same scalar registers.
  if (values.length < 2 && measure.name === "sgprs") return;
  // Many values go into bins that end at 1, 2, 3, 4, 6, 8, 12 and so on.
  const binOf = (value) => {
    const power = 2 ** Math.ceil(Math.log2(value));
    return values.length <= 20 || value < 3 ? value : value <= power * 0.75 ? power * 0.75 : power;
  };
  const bins = [...new Set(values.map(binOf))];
  const x = bins.map((bin) => (values.length > 20 ? "≤" : "") + format(decode(measure, bin)));
  const traces = runs.map(({ name, marker, counts }) => {
    const y = bins.map(() => 0);
    counts.forEach((count, value) => (y[bins.indexOf(binOf(value))] += count));
    return { type: "bar", name, marker, x, y, hovertemplate: "%{x}: %{y:,} shaders<extra></extra>" };
  });
  // The few shaders in the tail are the ones that matter.
  const yaxis = { type: "log", dtick: 1 };
  const layout = {
    xaxis: { type: "category", showgrid: false, automargin: x.length > 8 },
    yaxis,
    showlegend: view.isPair,
  };
  return { title, note: `Shaders by ${measure.name}, on a log scale.`, traces, layout };
}

/** Bars for the largest of `totals`, which go by run, target and name. Sums over other shaders do not compare. */
function activityChart(whole, names, totals, unit, scale) {
  const view = whole.hasSameShaders ? whole : { ...whole, before: whole.after, isPair: false };
  const total = (run, name) => (totals[run.index][view.targetIndex][name] ?? 0) * scale;
  const size = (name) => Math.max(total(view.before, name), total(view.after, name));
  const top = [...names.keys()]
    .filter(size)
    .sort((a, b) => size(b) - size(a))
    .slice(0, BARS);
  const series = shownRuns(view).map(({ run, name, marker }) => {
    const x = top.map((each) => total(run, each));
    return { name, marker, x, hovertext: x.map((value) => `${format(value)} ${unit}`) };
  });
  return (
    top.length > 0 &&
    barChart(
      top.map((name) => names[name]),
      series,
      { showlegend: whole.isPair },
    )
  );
}

function firingChart(view) {
  const chart = DATA.compiler && activityChart(view, DATA.compiler.rules, DATA.compiler.firings, "firings", 1);
  return chart && { title: "Rule firings", note: "The busiest rules, over all shaders of a run.", ...chart };
}

// The charts of what compiling cost.

function passChart(view) {
  const chart = DATA.compiler && activityChart(view, DATA.compiler.passes, DATA.compiler.times, "ms", 1e-3);
  return chart && { title: "Time by pass", note: "Milliseconds over the shaders that were not reused.", ...chart };
}

function workChart(view) {
  const chart = DATA.compiler && activityChart(view, DATA.compiler.passes, DATA.compiler.work, "steps", 1);
  return chart && { title: "Work by pass", note: "Steps over all shaders of a run. Any machine counts alike.", ...chart };
}

async function workChangeChart(view) {
  if (!DATA.compiler || !view.isPair) return;
  // Each list holds a shader, a pass, and its steps beyond those in the last run.
  const changes = DATA.compiler.passes.map(() => 0);
  for (const [run, sign] of [[view.before, -1], [view.after, 1]]) {
    const words = await loadWork(run.index);
    for (let at = 0; at < words.length; at += 3)
      if (view.isCounted[words[at]]) changes[words[at + 1]] += sign * (words[at + 2] | 0);
  }
  const changed = [...changes.keys()].filter((pass) => changes[pass]).sort((a, b) => changes[b] - changes[a]);
  if (changed.length === 0) return;
  const x = changed.map((pass) => changes[pass]);
  const color = x.map((steps) => colour(steps > 0 ? "hurt" : "helped"));
  return {
    title: "Change in work",
    note: "The steps that each pass took more or fewer, in the shaders that are counted.",
    ...barChart(
      changed.map((pass) => DATA.compiler.passes[pass]),
      [{ x, marker: { color }, hovertext: x.map((steps) => `${formatSigned(steps)} steps`) }],
    ),
  };
}

function throughputChart(view) {
  const measured = shownRuns(view).filter(({ run }) => run.scaling);
  if (measured.length === 0) return;
  const counts = [...new Set(measured.flatMap(({ run }) => run.scaling.map(({ threads }) => threads)))];
  counts.sort((a, b) => a - b);
  const series = measured.map(({ run, name, marker }) => {
    const scales = counts.map((count) => run.scaling.find(({ threads }) => threads === count));
    const describe = ({ units_per_second: rate, wall_seconds: rounds, peak_memory_bytes: peak }) =>
      `${format(rate)} units/s<br>${Math.min(...rounds).toPrecision(3)} to ${Math.max(...rounds).toPrecision(3)} s` +
      (peak ? `<br>${format(Math.round(peak / 1e6))} MB at most` : "");
    return {
      name,
      marker,
      x: scales.map((scale) => scale?.units_per_second),
      hovertext: scales.map((scale) => scale && describe(scale)),
    };
  });
  return {
    title: "Throughput",
    note: "Units a second in the median round of bench, for all targets.",
    ...barChart(
      counts.map((count) => plural(count, "thread")),
      series,
      { showlegend: view.isPair },
    ),
  };
}

// The charts of what compiling cost.

function passChart(view) {
  const chart = DATA.compiler && activityChart(view, DATA.compiler.passes, DATA.compiler.times, "ms", 1e-3);
  return chart && { title: "Time by pass", note: "Milliseconds over the shaders that were not reused.", ...chart };
}

function workChart(view) {
  const chart = DATA.compiler && activityChart(view, DATA.compiler.passes, DATA.compiler.work, "steps", 1);
  return chart && { title: "Work by pass", note: "Steps over all shaders of a run. Any machine counts alike.", ...chart };
}

function workChangeChart(view) {
  if (!DATA.compiler || !view.isPair) return;
  const [before, after] = [view.before, view.after].map((run) => DATA.compiler.work[run.index][view.targetIndex]);
  const percent = (pass) => (after[pass] / before[pass] - 1) * 100;
  const changed = [...DATA.compiler.passes.keys()]
    .filter((pass) => before[pass] && after[pass] && before[pass] !== after[pass])
    .sort((a, b) => percent(b) - percent(a));
  if (changed.length === 0) return;
  const describe = (pass) =>
    `${format(before[pass])} → ${format(after[pass])} (${plain(formatChange(before[pass], after[pass]))})`;
  const color = changed.map((pass) => colour(percent(pass) > 0 ? "hurt" : "helped"));
  return {
    title: "Change in work",
    note: "The passes that took more or fewer steps, over all shaders of a run.",
    ...barChart(
      changed.map((pass) => DATA.compiler.passes[pass]),
      [{ x: changed.map(percent), marker: { color }, hovertext: changed.map(describe) }],
      { xaxis: { ticksuffix: "%" } },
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

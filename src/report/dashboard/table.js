// The table of shaders. Only one page of it is ever in the document.

const PAGE_ROWS = 15;

/** The shaders that the filters let through, in the table's order. */
let listed = new Uint32Array();

/** What the table can be narrowed to. Those with a `fact` are also counted under the headline. */
function outcomes(view, measure) {
  const { before, after } = view;
  const worsened = ({ index, worse, isCounted }, sign) => {
    const [old, now] = [before.measures[index], after.measures[index]];
    return (shader) => isCounted[shader] && differ(old[shader], now[shader]) && (now[shader] - old[shader]) * worse * sign > 0;
  };
  const hasOtherFigures = (shader) => view.isCounted[shader] && view.hasOtherFigures[shader];
  const hasOtherCode = (shader) => view.isCounted[shader] && differ(before.code[shader], after.code[shader]);
  const fails = (shader) => after.status[shader] !== OK && after.status[shader] !== NONE;
  const all = { label: "All shaders", test: () => true };
  const failed = { label: "Failed", test: fails };
  if (!view.isPair) return { all, failed: { ...failed, fact: "failed", isBad: true } };
  const occupancy = view.measures.find(({ name }) => name === "waves_per_simd" || name === "waves");
  return {
    all,
    changed: { label: "Changed", fact: "changed", test: (shader) => hasOtherCode(shader) || hasOtherFigures(shader) },
    ...(measure && {
      helped: { label: `Helped in ${measure.name}`, test: worsened(measure, -1) },
      hurt: { label: `Hurt in ${measure.name}`, test: worsened(measure, 1) },
    }),
    lost: {
      label: "Stopped compiling",
      fact: "stopped compiling",
      isBad: true,
      test: (shader) => before.status[shader] === OK && fails(shader),
    },
    broken: {
      label: "New and failing",
      fact: "new and failing",
      isBad: true,
      test: (shader) => before.status[shader] === NONE && fails(shader),
    },
    ...(occupancy && {
      occupancy: { label: "Lost occupancy", fact: "lost occupancy", isBad: true, test: worsened(occupancy, 1) },
    }),
    aside: { label: "Set aside", fact: "set aside", test: (shader) => view.isSetAside[shader] },
    unaffected: {
      label: "Edited, with the same code",
      fact: "edited, with the same code",
      test: (shader) => view.isCounted[shader] && isEdited(view, shader) && !hasOtherCode(shader),
    },
    gained: {
      label: "Gained",
      fact: "gained",
      test: (shader) => before.status[shader] !== OK && after.status[shader] === OK,
    },
    absent: { label: "Only before", fact: "only before", test: (shader) => after.status[shader] === NONE },
    code: {
      label: "Changed only in code",
      fact: "changed only in code",
      test: (shader) => hasOtherCode(shader) && !hasOtherFigures(shader),
    },
    failed,
  };
}

/** Each has a name, a cell, and a value to sort by, which is undefined or NaN where a shader has none. */
function tableColumns(view, measure) {
  const valueIn = (run, each) => (shader) => figureOf(run, each, shader);
  const mood = (each, shader, old, now) => (each.isCounted[shader] ? moodOf(each, old, now) : "muted");
  const text = (value) => (value === undefined ? "" : format(value));
  const plainColumn = (name, value) => ({ name, value, cell: (shader) => [text(value(shader))] });
  const withDifference = (each) => ({
    ...plainColumn(each.name, valueIn(view.after, each)),
    cell: (shader) => {
      const [old, now] = [figureOf(view.before, each, shader), figureOf(view.after, each, shader)];
      const difference = !each.isTime && now - old;
      return [difference && element("small", { class: mood(each, shader, old, now) }, formatSigned(difference)), text(now)];
    },
  });
  const others = view.measures
    .filter((each) => each !== measure && (each.most > 0 || each.before > 0))
    .map((each) => ({ ...withDifference(each), kind: "wide" }));
  if (!measure) return others;
  if (!view.isPair) return [withDifference(measure), ...others];
  const [before, after] = [valueIn(view.before, measure), valueIn(view.after, measure)];
  const change = {
    name: "change",
    // What has not changed, or is not counted, comes last in either order.
    value: (shader) => (measure.isCounted[shader] && (after(shader) - before(shader)) / (before(shader) || 1)) || NaN,
    cell: (shader) => {
      const [old, now] = [before(shader), after(shader)];
      return [now - old && element("b", { class: mood(measure, shader, old, now) }, formatChange(old, now))];
    },
  };
  return [{ ...plainColumn(`${measure.name} before`, before), kind: "wide" }, plainColumn("after", after), change, ...others];
}

function sortShaders(view, shaders, column, direction) {
  if (!column) return shaders.sort((a, b) => direction * (view.names[a] < view.names[b] ? -1 : 1));
  // A sort without a callback is several times as fast, so each shader becomes one number with its key in the high half.
  const pairs = new BigInt64Array(shaders.length);
  const [floats, words] = [new Float32Array(pairs.buffer), new Int32Array(pairs.buffer)];
  for (let at = 0; at < shaders.length; at++) {
    const key = column.value(shaders[at]) * direction;
    floats[2 * at + 1] = Number.isNaN(key) ? Infinity : Math.abs(key);
    if (key < 0) words[2 * at + 1] *= -1;
    words[2 * at] = shaders[at];
  }
  pairs.sort();
  for (let at = 0; at < shaders.length; at++) shaders[at] = words[2 * at];
  return shaders;
}

function fillSelect(id, options, chosen) {
  byId(id).replaceChildren(
    ...options.map(([value, label]) => element("option", { value, selected: value === chosen }, label)),
  );
}

function drawTable(view, measure) {
  const [kinds, columns] = [outcomes(view, measure), tableColumns(view, measure)];
  fillSelect(
    "show",
    Object.entries(kinds).map(([name, { label }]) => [name, label]),
    state.show,
  );
  let shaders = those(view.all, (kinds[state.show] ?? kinds.all).test);
  for (const [id, names] of [
    ["stage", DATA.stages],
    ["application", DATA.applications],
  ]) {
    fillSelect(
      id,
      [
        ["", `Any ${id}`],
        ...names
          .filter(Boolean)
          .sort()
          .map((name) => [name, name]),
      ],
      state[id],
    );
    byId(id).hidden = names.length < 2;
    const wanted = names.indexOf(state[id]);
    if (state[id]) shaders = those(shaders, (shader) => view[id][shader] === wanted);
  }
  const filter = textFilter(view, state.filter);
  if (state.filter) shaders = those(shaders, filter.test);
  byId("complaint").textContent = filter.complaint ?? "";
  byId("complaint").hidden = !filter.complaint;
  byId("filter").ariaInvalid = Boolean(filter.complaint);

  // The worst come first, until the reader asks for another order.
  const isKnown = state.sort === "shader" || columns.some(({ name }) => name === state.sort);
  const sort = isKnown ? state.sort : view.isPair ? "change" : measure?.name;
  const direction = isKnown ? state.direction : (state.show === "helped" ? 1 : -1) * (measure?.worse ?? -1);
  listed = sortShaders(
    view,
    shaders,
    columns.find(({ name }) => name === sort),
    direction,
  );
  const heading = ({ name, kind }) => {
    const onclick = () => choose({ sort: name, direction: name === sort ? -direction : name === "shader" ? 1 : -1 });
    const order = name === sort && (direction > 0 ? "ascending" : "descending");
    const button = element(
      "button",
      { type: "button", id: `sort-${name}`, onclick },
      name,
      order && (direction > 0 ? " ↑" : " ↓"),
    );
    return element("th", { scope: "col", class: kind, "aria-sort": order }, button);
  };
  byId("head").replaceChildren(element("tr", {}, [{ name: "shader" }, ...columns].map(heading)));
  drawPage(view, columns, 0);
}

function tagOfShared(view, shader) {
  if (!view.isCounted[shader] && !view.isSetAside[shader]) return "copy";
  return asideReason(view, shader) ?? (isEdited(view, shader) && "edited");
}

function drawPage(view, columns, first) {
  const row = (shader) => {
    const [was, is, name] = [view.before.status[shader], view.after.status[shader], view.names[shader]];
    const tag = is === OK ? (was === OK ? tagOfShared(view, shader) : "gained") : was === OK && is !== NONE && "lost";
    const link = element("button", { type: "button", title: name }, name);
    const message = is === NONE ? `Not in ${view.after.name}` : DATA.messages[is - 1];
    const cells = message
      ? element(
          "td",
          { class: `message ${is === NONE ? "muted" : "hurt"}`, colspan: Math.max(columns.length, 1), title: message },
          message,
        )
      : columns.map((column) => element("td", { class: column.kind }, column.cell(shader)));
    const nameCell = element("td", {}, link, tag && element("span", { class: "tag" }, tag));
    return element("tr", { onclick: () => choose({ shader }) }, nameCell, cells);
  };
  const last = Math.min(first + PAGE_ROWS, listed.length);
  byId("rows").replaceChildren(...[...listed.subarray(first, last)].map(row));
  byId("count").textContent = last
    ? `${format(first + 1)}–${format(last)} of ${format(listed.length)}`
    : byId("complaint").hidden
      ? "No shader matches"
      : "The filter is not understood";
  for (const [id, start] of [
    ["previous-page", first - PAGE_ROWS],
    ["next-page", first + PAGE_ROWS],
  ]) {
    byId(id).disabled = start < 0 || start >= listed.length;
    byId(id).onclick = () => drawPage(view, columns, start);
  }
}

function showInTable(filters) {
  choose({ show: "all", stage: "", application: "", filter: "", ...filters });
  byId("shaders").scrollIntoView();
  byId("show").focus({ preventScroll: true });
}

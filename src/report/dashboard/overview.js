// The headline, and a card for each measure.

/** A row of cards on a wide screen. Changes may take two, and the other measures get a chip each. */
const CARDS = 7;

const formatMean = ({ after, count }) =>
  format(after / count < 100 ? +(after / count).toPrecision(3) : Math.round(after / count));

/** It starts with the target, if the runs name one. */
function headline(view, measure) {
  const { name, before, after, helped, hurt, count } = measure ?? {};
  const span = (mood, text) => element("span", { class: mood }, text);
  const target = DATA.targets[view.targetIndex];
  const start = target ? [span("muted", `${target}: `)] : [];
  if (!measure) return [...start, view.isPair ? "No shader compiles in both runs" : "No shader compiled"];
  if (!view.isPair) return [...start, plural(count, "shader"), span("muted", " · "), `mean ${name} ${formatMean(measure)}`];
  if (helped + hurt === 0) return [...start, `No change in ${name}`];
  const change = span(moodOf(measure, before, after), formatChange(before, after));
  return [...start, `${name} `, change, span("muted", " · "), `${plural(helped, "shader")} helped, ${format(hurt)} hurt`];
}

/** The measure of that name, or else the first that changed. */
function leadingMeasure({ measures }, name) {
  const hasChanged = (each) => each.helped + each.hurt > 0 && !each.isTime;
  return measures.find((each) => each.name === name) ?? measures.find(hasChanged) ?? measures[0];
}

function drawHeadline(view, measure) {
  byId("headline").replaceChildren(...headline(view, measure));
  const button = (other) => {
    const onclick = () => choose({ target: other.targetIndex });
    return element("button", { type: "button", onclick }, headline(other, leadingMeasure(other, state.measure)));
  };
  byId("targets").replaceChildren(...view.others.map(button));

  const facts = [];
  if (view.isPair) facts.push(element("span", {}, `${plural(view.shared.length, "shader")} in both runs`));
  else if (view.after.time)
    facts.push(element("span", {}, `Compiled ${new Date(view.after.time * 1000).toLocaleString()}`));
  for (const [show, outcome] of Object.entries(outcomes(view, measure))) {
    const count = outcome.fact ? those(view.all, outcome.test).length : 0;
    const attributes = { type: "button", class: outcome.isBad && "hurt", onclick: () => showInTable({ show }) };
    if (count > 0) facts.push(element("button", attributes, `${format(count)} ${outcome.fact}`));
  }
  for (const [option, old] of Object.entries(view.before.options ?? {})) {
    const [was, is] = [old, view.after.options[option] ?? old].map((value) => JSON.stringify(value));
    if (was !== is) facts.push(element("span", {}, "Other options: ", element("code", {}, `${option} ${was} → ${is}`)));
  }
  byId("facts").replaceChildren(...facts);
}

function cardContents(view, measure) {
  const { before, after, helped, hurt, most } = measure;
  const muted = (text) => element("span", { class: "muted" }, text);
  if (!view.isPair) {
    const mean = element("strong", {}, formatMean(measure), element("small", { class: "muted" }, " mean"));
    return [mean, muted(`max ${formatBriefly(most)} · total ${formatBriefly(after)}`)];
  }
  const groups = Object.entries({ helped, hurt });
  const bar = ([mood, size]) => size > 0 && element("i", { class: mood, style: `flex: ${size}` });
  const label = ([mood, size]) => element("span", { class: size ? mood : "muted" }, `${format(size)} ${mood}`);
  return [
    element("strong", { class: moodOf(measure, before, after) }, formatChange(before, after)),
    muted(`${formatBriefly(before)} → ${formatBriefly(after)}`),
    element("span", { class: "split" }, groups.map(bar)),
    element("span", { class: "ends" }, groups.map(label)),
  ];
}

function drawMeasures(view, chosen) {
  const hasNews = (measure) => !measure.isTime && (view.isPair ? measure.helped + measure.hurt : measure.most) > 0;
  const cards = view.measures.filter(hasNews).slice(0, view.isPair ? 2 * CARDS : CARDS);
  const label = (measure, kind, ...contents) => {
    const onchange = () => choose({ measure: measure.name });
    const radio = element("input", {
      type: "radio",
      name: "measure",
      value: measure.name,
      checked: measure === chosen,
      onchange,
    });
    return element("label", { class: kind, title: measure.meaning }, radio, ...contents);
  };
  const card = (measure) => label(measure, "card measure", element("b", {}, measure.name), cardContents(view, measure));
  const chip = (measure) => {
    const { before, after } = measure;
    const change = element(
      "span",
      { class: isNoisy(measure) ? "muted" : moodOf(measure, before, after) },
      formatChange(before, after),
    );
    return label(measure, "card", `${measure.name} `, view.isPair ? change : "");
  };
  const others = view.measures.filter((measure) => !cards.includes(measure)).map(chip);
  byId("measures").replaceChildren(
    element("div", { id: "cards" }, cards.map(card)),
    element("div", { id: "others" }, others),
  );
}

// Unpacks what `history.rs` and its neighbours wrote, and compares two runs.

const DATA = JSON.parse(byId("data").textContent);
const NONE = 0xffffffff;
const OK = 0;

const measureIndex = (name) => DATA.measures.findIndex((measure) => measure.name === name);

/** Work says nothing about the code either, but any change in it is real. */
const isNoisy = (measure) => measure.isTime && measure.name !== "work";

function unpack(name) {
  const text = byId(`blob-${name}`).textContent;
  const packed = Uint8Array.fromBase64?.(text) ?? Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new ReadableStream({ start: (queue) => (queue.enqueue(packed), queue.close()) });
  return new Response(stream.pipeThrough(new DecompressionStream("deflate")));
}

const unpackWords = async (name) => new Uint32Array(await unpack(name).arrayBuffer());

function splitColumns(words) {
  const count = DATA.shaders;
  return Array.from({ length: words.length / count }, (_, index) => words.subarray(index * count, (index + 1) * count));
}

/** Keeps the results for the latest few arguments, since a long history does not fit in memory unpacked. */
function remember(make) {
  const results = new Map();
  return (argument) => {
    const result = results.get(argument) ?? make(argument);
    results.delete(argument);
    results.set(argument, result);
    if (results.size > 4) results.delete(results.keys().next().value);
    return result;
  };
}

const loadShaders = remember(async () => {
  const [names, groups] = await Promise.all([unpack("names").text(), unpackWords("groups")]);
  const [target, stage, application] = splitColumns(groups);
  return { names: names.split("\n"), target, stage, application };
});

const loadRun = remember(async (index) => {
  const words = await unpackWords(`run-${index}`);
  if (index < DATA.runs.length - 1) {
    const last = (await loadRun(DATA.runs.length - 1)).words;
    for (let at = 0; at < words.length; at++) words[at] ^= last[at];
  }
  const [status, input, code, waveSize, ...measures] = splitColumns(words);
  return { ...DATA.runs[index], index, words, status, input, code, waveSize, measures };
});

const loadFirings = remember((index) => unpackWords(`firings-${index}`));
const loadWork = remember((index) => unpackWords(`work-${index}`));
const loadListings = remember((index) => unpackWords(`listings-${index}`));
const loadBundles = remember(() => unpackWords("bundles"));
const loadBundle = remember((index) => unpack(`assembly-${index}`).json());

async function loadAssembly(run, shader) {
  const listing = (await loadListings(run.index))[shader];
  const bundle = (await loadBundles())[listing] ?? NONE;
  return bundle === NONE ? undefined : (await loadBundle(bundle))[listing];
}

/** Calls `each(shader, rule, before, after)` for the rules that fired differently in the shaders that are `wanted`. */
async function forEachDifferentFiring(view, wanted, each) {
  const [before, after] = await Promise.all([view.before, view.after].map((run) => loadFirings(run.index)));
  // Both lists hold a shader, a rule and a count, over and over, in the order of the shaders.
  for (let left = 0, right = 0; left < before.length || right < after.length;) {
    const shader = Math.min(before[left] ?? NONE, after[right] ?? NONE);
    const counts = wanted(shader) ? new Map() : undefined;
    for (; before[left] === shader; left += 3) counts?.set(before[left + 1], [before[left + 2], 0]);
    for (; after[right] === shader; right += 3) {
      counts?.set(after[right + 1], [counts.get(after[right + 1])?.[0] ?? 0, after[right + 2]]);
    }
    counts?.forEach(([old, now], rule) => old !== now && each(shader, rule, old, now));
  }
}

/** A typed array's own `filter` takes several times as long. */
function those(shaders, test) {
  const kept = new Uint32Array(shaders.length);
  let count = 0;
  for (let at = 0; at < shaders.length; at++) if (test(shaders[at])) kept[count++] = shaders[at];
  return kept.subarray(0, count);
}

const differ = (one, other) => one !== other && one !== NONE && other !== NONE;

const isEdited = ({ before, after }, shader) => differ(before.input[shader], after.input[shader]);

/** Why a shader's figures do not compare, if they don't. */
function asideReason({ before, after, loops }, shader) {
  if (differ(before.waveSize[shader], after.waveSize[shader])) return "wave size changed";
  if (loops >= 0 && differ(before.measures[loops][shader], after.measures[loops][shader])) return "loops changed";
}

/** The first of each shader's copies. */
function withoutCopies({ before, after }, shaders) {
  const seen = new Set();
  return those(shaders, (shader) => {
    const identity = `${before.input[shader]} ${after.input[shader]} ${before.code[shader]} ${after.code[shader]}`;
    return !seen.has(identity) && seen.add(identity);
  });
}

function markDifferences({ hasOtherFigures }, before, after) {
  for (let shader = 0; shader < before.length; shader++)
    if (differ(before[shader], after[shader])) hasOtherFigures[shader] = 1;
}

/** The figure that a word stands for, or the sum of `count` figures from the sum of their words. */
const decode = ({ scale, least }, word, count = 1) => word / scale + least * count;

function summarize(view, { shaders, isCounted }, index) {
  const measure = DATA.measures[index];
  const { worse } = measure;
  const [before, after] = [view.before.measures[index], view.after.measures[index]];
  let [count, oldTotal, newTotal, most, helped, hurt] = [0, 0, 0, 0, 0, 0];
  for (let at = 0; at < shaders.length; at++) {
    const old = before[shaders[at]];
    const now = after[shaders[at]];
    if (old === NONE || now === NONE) continue;
    count++;
    oldTotal += old;
    newTotal += now;
    if (now > most) most = now;
    if ((now - old) * worse > 0) hurt++;
    else if (now !== old) helped++;
  }
  const totals = {
    before: decode(measure, oldTotal, count),
    after: decode(measure, newTotal, count),
    most: decode(measure, most),
  };
  return { ...measure, ...totals, index, shaders, isCounted, count, helped, hurt };
}

/** For each shader, whether it is one of these. */
function flags(shaders) {
  const all = new Uint8Array(DATA.shaders);
  for (let at = 0; at < shaders.length; at++) all[shaders[at]] = 1;
  return all;
}

/** The view of the chosen target, with those of the other targets that either run has. */
async function compareOnAllTargets(choice) {
  const views = [];
  for (const target of DATA.targets.keys()) views.push(await compareRuns({ ...choice, target }));
  const view = views[choice.target] ?? views.find(({ shared }) => shared.length > 0) ?? views[0];
  return { ...view, others: views.filter((other) => other !== view && other.all.length > 0) };
}

/**
 * All that the page shows of two runs on one target. A run on its own is compared with itself.
 * Whatever counts changes takes its shaders from here: `isCounted` of the view, or of a measure.
 */
async function compareRuns(choice) {
  const [shaders, before, after] = await Promise.all([loadShaders(), loadRun(choice.before), loadRun(choice.after)]);
  const view = { ...shaders, choice, before, after, isPair: choice.before !== choice.after };
  view.loops = measureIndex("loops");
  view.targetIndex = choice.target;
  const isInEither = (shader) => before.status[shader] !== NONE || after.status[shader] !== NONE;
  const everyShader = new Uint32Array(DATA.shaders).map((_, shader) => shader);
  view.all = those(everyShader, (shader) => shaders.target[shader] === choice.target && isInEither(shader));
  view.hasOtherFigures = new Uint8Array(DATA.shaders);
  DATA.measures.forEach(
    ({ isTime }, index) => isTime || markDifferences(view, before.measures[index], after.measures[index]),
  );
  view.shared = those(view.all, (shader) => before.status[shader] === OK && after.status[shader] === OK);
  view.hasCopies = view.shared.length > 0 && after.input[view.shared[0]] !== NONE;
  view.hasSameShaders = view.all.every((shader) => (before.status[shader] === OK) === (after.status[shader] === OK));

  const distinct = choice.unique && view.hasCopies ? withoutCopies(view, view.shared) : view.shared;
  const incomparable = those(distinct, (shader) => asideReason(view, shader));
  view.setAside = incomparable.length;
  view.isSetAside = flags(choice.aside ? incomparable : []);
  const without = (isAside) => {
    const kept = choice.aside && view.setAside ? those(distinct, (shader) => !isAside(shader)) : distinct;
    return { shaders: kept, isCounted: flags(kept) };
  };
  const comparable = without((shader) => asideReason(view, shader));
  const sameWaveSize = without((shader) => differ(before.waveSize[shader], after.waveSize[shader]));
  view.isCounted = comparable.isCounted;
  view.summaries = DATA.measures.map((_, index) =>
    summarize(view, index === view.loops ? sameWaveSize : comparable, index),
  );
  view.measures = view.summaries.filter((summary) => summary.count > 0);
  return view;
}

const COUNT = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const BRIEF = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 4 });
const format = (value) => COUNT.format(value);
const formatBriefly = (value) => (value < 1e6 ? COUNT : BRIEF).format(value);
const formatSigned = (value) => (value < 0 ? "−" : "+") + format(Math.abs(value));
const plural = (count, noun) => `${format(count)} ${noun}${count === 1 ? "" : "s"}`;

function formatChange(before, after) {
  if (before === after) return "±0%";
  if (before === 0) return formatSigned(after);
  const percent = Math.abs(after / before - 1) * 100;
  return `${after < before ? "−" : "+"}${percent < 0.005 ? "<0.01" : percent.toFixed(percent < 10 ? 2 : 1)}%`;
}

/** The class that colours a change. */
const moodOf = (measure, before, after) =>
  before === after ? "muted" : (after - before) * measure.worse > 0 ? "hurt" : "helped";

/** A shader's figure, or undefined. */
function figureOf(run, measure, shader) {
  const value = run.measures[measure.index][shader];
  return value === NONE ? undefined : decode(measure, value);
}

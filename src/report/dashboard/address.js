// The reader's choices, which live in the address, so that a view can be linked to and Back undoes a step.

const DEFAULTS = {
  before: Math.max(DATA.runs.length - 2, 0),
  after: DATA.runs.length - 1,
  /** The first that both runs have. */
  target: -1,
  aside: true,
  unique: false,
  measure: "",
  show: "all",
  stage: "",
  application: "",
  filter: "",
  sort: "",
  direction: -1,
  shader: -1,
  registers: false,
};

const state = {};

/** Whether the latest step was a letter of the filter. A whole word is one step back. */
let wasTyping = false;

function readAddress() {
  Object.assign(state, DEFAULTS);
  for (const [name, text] of new URLSearchParams(location.hash.slice(1))) {
    const value = { string: text, number: Number(text), boolean: text === "true" }[typeof DEFAULTS[name]];
    const list = { before: DATA.runs, after: DATA.runs, target: DATA.targets }[name];
    if (value !== undefined && (!list || value in list)) state[name] = value;
  }
  wasTyping = false;
}

function writeAddress(changes) {
  if (Object.entries(changes).every(([name, value]) => state[name] === value)) return;
  Object.assign(state, changes);
  const chosen = Object.entries(state).filter(([name, value]) => value !== DEFAULTS[name]);
  const isTyping = Object.keys(changes).join() === "filter";
  history[isTyping && wasTyping ? "replaceState" : "pushState"](null, "", `#${new URLSearchParams(chosen)}`);
  wasTyping = isTyping;
}

// What the reader types to narrow the table.

/** Why a shader has no figures in the later run, in lower case. */
const lowerMessages = DATA.messages.map((message) => message.toLowerCase());

function conditionTest(view, word) {
  const [, name, relation, bound] = word.match(/^(.+?)([<>]=?|=)(\d+\.?\d*)$/) ?? [];
  const measure = view.summaries.find((each) => each.name.toLowerCase() === name);
  if (!measure) return undefined;
  return (shader) => {
    const excess = figureOf(view.after, measure, shader) - bound;
    return relation.includes(excess === 0 ? "=" : excess > 0 ? ">" : excess < 0 ? "<" : "none");
  };
}

/**
 * Every word must be in a shader's name or in the reason for its failure, unless it is a condition such as `vgprs>64`.
 * Gives a test, and a complaint about the first word that looks like a condition and is none.
 */
function textFilter(view, text) {
  const words = text.toLowerCase().replace(/\s*([<>]=?|=)\s*(?=\d)/g, "$1").split(/\s+/).filter(Boolean);
  let complaint;
  const tests = words.map((word) => {
    const condition = conditionTest(view, word);
    const hasWord = (shader) =>
      view.names[shader].toLowerCase().includes(word) || lowerMessages[view.after.status[shader] - 1]?.includes(word);
    if (!condition && /[<>=]/.test(word) && !view.all.some(hasWord)) {
      const names = view.measures.map(({ name }) => name).join(", ");
      complaint ??= `Cannot understand “${word}”. A condition is a measure, one of < <= = >= >, and a number. The measures are ${names}.`;
    }
    return condition ?? hasWord;
  });
  return { test: (shader) => tests.every((test) => test(shader)), complaint };
}

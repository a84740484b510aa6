/** Memory grows with the square of this. Texts that differ in more lines are matched only at their ends. */
const MOST_EDITS = 5000;

/** A line without the numbers of its registers, values, labels and source line, which one more instruction can shift throughout. */
const shapeOf = (line) => line.replace(/(%[vs]?|\b[vs]\[?|\bL|\.L[A-Za-z_]*|^; [^:]*:)\d+(?:[:_]\d+)?/g, "$1");

/** The longest common subsequence of two lists, as pairs of indices, by Myers' greedy algorithm. */
function commonLines(left, right) {
  let [start, width, height] = [0, left.length, right.length];
  while (start < width && start < height && left[start] === right[start]) start++;
  while (width > start && height > start && left[width - 1] === right[height - 1])
    [width, height] = [width - 1, height - 1];

  // fronts[edits][step] is how far into `left` a path gets that drops `step` of its lines and adds the rest.
  const fronts = [];
  const isAddition = (edits, step) =>
    step === 0 || (step < edits && fronts[edits - 1][step - 1] < fronts[edits - 1][step]);
  const origin = (edits, step) => {
    if (edits === 0) return start;
    return isAddition(edits, step) ? fronts[edits - 1][step] : fronts[edits - 1][step - 1] + 1;
  };
  let last = -1;
  for (let edits = 0; edits <= MOST_EDITS && last < 0; edits++) {
    fronts.push(new Int32Array(edits + 1));
    for (let step = 0; step <= edits && last < 0; step++) {
      const diagonal = 2 * step - edits;
      let x = origin(edits, step);
      while (x < width && x - diagonal < height && left[x] === right[x - diagonal]) x++;
      fronts[edits][step] = x;
      if (x >= width && x - diagonal >= height) last = step;
    }
  }

  const pairs = [];
  for (let x = left.length - 1; x >= width; x--) pairs.push([x, x - width + height]);
  for (let edits = fronts.length - 1, step = last; last >= 0 && edits >= 0; edits--) {
    for (let x = fronts[edits][step] - 1; x >= origin(edits, step); x--) pairs.push([x, x - (2 * step - edits)]);
    if (!isAddition(edits, step)) step--;
  }
  for (let x = start - 1; x >= 0; x--) pairs.push([x, x]);
  return pairs.reverse();
}

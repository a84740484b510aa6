const NAME = /(%[\w.]+|\b[vs]\d+\b|\b[vs]\[\d+:\d+\])/;

/** Makes a column's values clickable, and marks the lines that the column before lacks. Gives its lines' shapes. */
function prepare(column, earlier) {
  const rows = [...column.children];
  const shapes = rows.map((row) => shapeOf(row.textContent.trim()));
  const kept = new Set(commonLines(earlier, shapes).map(([, line]) => line));
  // After a change of language every line is new, and marking them all would say nothing.
  const isComparable = kept.size * 8 > rows.length;
  rows.forEach((row, number) => {
    const parts = row.textContent.split(NAME).map((part, index) => (index % 2 ? element("span", {}, part) : part));
    row.replaceChildren(...parts);
    row.classList.toggle("new", isComparable && !kept.has(number));
  });
  return shapes;
}

/** Each pass numbers its values anew, so a name means one value only within its column. */
function findValue(clicked) {
  // `%s8x4` defines the value that `%s8` uses.
  const nameOf = (span) => span.textContent.replace(/(?<=\d)x\d+$/, "");
  const wanted = clicked.classList.contains("found") ? null : nameOf(clicked);
  for (const span of clicked.closest("pre").querySelectorAll("span"))
    span.classList.toggle("found", nameOf(span) === wanted);
}

/** Marks what came from the same source line as a row, and scrolls the other columns to the first of it. */
function follow(unit, clicked) {
  const wanted = clicked.classList.contains("followed") ? null : clicked.dataset.line;
  for (const row of unit.querySelectorAll("[data-line]")) row.classList.toggle("followed", row.dataset.line === wanted);
  for (const column of unit.querySelectorAll("pre")) if (!column.contains(clicked)) reveal(column);
}

function reveal(column) {
  const first = column.querySelector(".followed");
  if (first) column.scrollTop = first.offsetTop - column.clientHeight / 3;
}

for (const unit of document.querySelectorAll(".passes")) {
  let earlier = [];
  for (const column of unit.querySelectorAll("details:not([data-title=source]) pre")) earlier = prepare(column, earlier);
  for (const fold of unit.children) fold.ontoggle = () => reveal(fold.querySelector("pre"));
  unit.onclick = ({ target }) => {
    const row = target.closest("[data-line]");
    if (target.matches("pre span")) findValue(target);
    else if (row) follow(unit, row);
  };
}

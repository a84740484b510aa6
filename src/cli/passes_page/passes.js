const NAME = /(%[\w.]+|\b[vs]\d+\b|\b[vs]\[\d+:\d+\])/;

for (const unit of document.querySelectorAll(".passes")) {
  let earlier = [];
  for (const column of unit.querySelectorAll("pre")) {
    const lines = column.textContent.trimEnd().split("\n");
    const shapes = lines.map((line) => shapeOf(line.trim()));
    const kept = new Set(commonLines(earlier, shapes).map(([, line]) => line));
    // After a change of language every line is new, and marking them all would say nothing.
    const isComparable = kept.size * 8 > lines.length;
    column.replaceChildren();
    lines.forEach((line, number) => {
      const parts = line.split(NAME).map((part, index) => (index % 2 ? element("span", {}, part) : part));
      column.append(element("div", { class: isComparable && !kept.has(number) && "new" }, parts));
    });
    earlier = shapes;
  }
  unit.onclick = ({ target }) => {
    if (!target.matches("pre span")) return;
    // `%s8x4` defines the value that `%s8` uses.
    const nameOf = (span) => span.textContent.replace(/(?<=\d)x\d+$/, "");
    const wanted = target.classList.contains("found") ? null : nameOf(target);
    for (const span of unit.querySelectorAll("pre span")) span.classList.toggle("found", nameOf(span) === wanted);
  };
}

// The grid of cases by repeats, with its filters. Rows are drawn a page at a time.

const FIRST_ROWS = 20;
const MORE_ROWS = 100;
const STATES = {
  failing: "Failing: never passed",
  flaky: "Flaky: passed and failed",
  unmeasured: "Unmeasured: no valid trial",
  passing: "Passing: never failed",
};

function drawGrid(grid) {
  const list = el("ul.cases");
  const status = withAttributes(el("span.note"), { role: "status" });
  const more = button("button", "Show more", () => {
    const first = list.childElementCount;
    extend(MORE_ROWS);
    list.children[first].querySelector("a")?.focus();
  });

  function extend(rows) {
    const { shownRows } = grid;
    const drawn = list.childElementCount;
    const end = shownRows.length <= drawn + rows * 1.5 ? shownRows.length : drawn + rows;
    list.append(...shownRows.slice(drawn, end).map(caseItem));
    more.hidden = end === shownRows.length;
    status.textContent = end
      ? `Showing ${count(end)} of ${count(shownRows.length)}`
      : "No case matches.";
    if (shownRows !== grid.rows && end) status.textContent += " that match";
  }

  const controls = filters(grid.rows, (matches) => {
    grid.shownRows = matches ? grid.rows.filter(matches) : grid.rows;
    list.replaceChildren();
    extend(FIRST_ROWS);
  });
  const legend = Object.entries(OUTCOMES).map(([key, words]) =>
    el("span", el(`i.mark.${key}`), words),
  );
  if (!grid.rows.every((row) => cellsOf(row).every(isHeld))) {
    legend.push(el("span", el("i.mark.P.absent"), "faded: not in this page"));
  }
  list.addEventListener("keydown", moveFocus);
  grid.container.classList.toggle("compared", grid.sides.length > 1);
  grid.container.style.setProperty("--cells", widestLine(grid.rows));
  grid.container.replaceChildren(
    el("div.filters", grid.rows.length > 1 && controls, el("p.legend", legend)),
    gridHead(),
    list,
    ...(grid.rows.length > 1 ? [el("div.grid-foot", more, status)] : []),
  );
  extend(FIRST_ROWS);
}

/** Short rows leave their room to the cases' names. */
const widestLine = (rows) =>
  Math.max(
    ...rows.flatMap((row) =>
      row.lines.map((line) => (line?.unlisted > 0 ? 99 : (line?.cells.length ?? 0))),
    ),
    4,
  );

/** `apply` is given a test of a row, or null when nothing is filtered. */
function filters(rows, apply) {
  const search = withAttributes(el("input"), {
    type: "search",
    placeholder: "Search cases",
    "aria-label": "Search cases",
  });
  const conditionOf = (row) => (row.perturbation ? `under ${row.perturbation}` : "plain");
  const choices = [
    choice("State", "Any state", rows, (row) => [STATES[row.state]]),
    choice("Tag", "Any tag", rows, (row) => row.tags),
    choice("Perturbation", "Plain or perturbed", rows, (row) => [conditionOf(row)]),
  ].filter(Boolean);
  const changed = () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const chosen = choices.filter(({ select }) => select.selectedIndex > 0);
    const matches = (row) => {
      const text = [row.case, row.perturbation, row.input, ...row.tags].join(" ").toLowerCase();
      return words.every((word) => text.includes(word)) && chosen.every((each) => each.allows(row));
    };
    apply(words.length || chosen.length ? matches : null);
  };
  const controls = [search, ...choices.map(({ select }) => select)];
  for (const control of controls) control.addEventListener("input", changed);
  return controls;
}

/** A menu of the values that the rows have, unless choosing one could change nothing. */
function choice(label, any, rows, valuesOf) {
  const counts = new Map();
  for (const value of rows.flatMap(valuesOf)) counts.set(value, (counts.get(value) ?? 0) + 1);
  if ([...counts.values()].every((number) => number === rows.length)) return null;
  const options = [...counts].map(
    ([value, number]) => new Option(`${value} (${count(number)})`, value),
  );
  const select = withAttributes(el("select", new Option(any, ""), options), {
    "aria-label": label,
  });
  return { select, allows: (row) => valuesOf(row).includes(select.value) };
}

function gridHead() {
  const line = el(
    "div.line",
    el("span.roomy", "Trials"),
    el("span.failed", "Failed"),
    el("div.axis", el("span", "0%"), el("span"), el("span", "100%")),
    el("span.range", "Likely rate (95%)"),
  );
  return withAttributes(el("div.grid-head", el("span.roomy", "Case"), line), {
    "aria-hidden": true,
  });
}

function caseItem(row) {
  const badges = [row.perturbation && `under ${row.perturbation}`, ...row.tags].filter(Boolean);
  const name = el(
    "div.name",
    el("strong", row.case),
    badges.map((words) => [" ", el("span.badge", words)]),
    el("p.state", el("b", row.state), row.input && ` · ${row.input}`),
  );
  const compared = row.lines.length > 1;
  const lines = row.lines.map((line, index) =>
    lineOf(line, compared && ["Baseline", "Now"][index]),
  );
  return el("li.case", name, el("div.lines", lines));
}

function lineOf(line, label) {
  const side = label && el("span.side", label);
  if (!line) return el("div.line", el("div.trials", side, el("span.gap", "not run")));
  const links = line.cells.map(cellLink);
  if (links.length) links[0].tabIndex = 0;
  const cells = el(
    "div.cells",
    links.length ? links : el("span.gap", "not run"),
    line.unlisted > 0 && laterTrials(line),
  );
  return el(
    "div.line",
    el("div.trials", side, cells),
    el("span.failed", line.interval ? line.failed : "-"),
    line.interval ? rangeStrip(line) : el("span"),
    el("span.range", line.range ?? "unknown"),
  );
}

/** They were picked for failing, so in plain view they would look like an outage. */
function laterTrials({ unlisted, later }) {
  const gap = el("span.gap.later", `and ${count(unlisted)} more `);
  const show = button("button.expand", `Show ${count(later.length)} worth reading`, () => {
    const links = later.map(cellLink);
    gap.after(...links);
    show.replaceWith("of which these were picked to read:");
    links[0].focus();
  });
  if (later.length) gap.append(show);
  return gap;
}

function cellLink(cell) {
  const held = isHeld(cell);
  const words = `Trial ${trialNumber(cell.key)}, ${OUTCOMES[cell.outcome]}${held ? "" : " (not in this page)"}`;
  return withAttributes(el(`a.mark.${cell.outcome}${held ? "" : ".absent"}`), {
    href: `#${cell.anchor}`,
    title: words,
    "aria-label": words,
    tabindex: -1,
  });
}

function rangeStrip({ rate, interval: [low, high] }) {
  const svg = (name, attributes) =>
    withAttributes(document.createElementNS("http://www.w3.org/2000/svg", name), attributes);
  const at = (share) => `${share * 100}%`;
  const strip = svg("svg", { class: "strip", width: "100%", height: 22, "aria-hidden": true });
  strip.append(
    svg("line", { class: "track", x1: 0, x2: "100%", y1: 11, y2: 11 }),
    svg("line", { class: "band", x1: at(low), x2: at(high), y1: 11, y2: 11 }),
    svg("circle", { class: "dot", cx: at(rate), cy: 11, r: 4 }),
  );
  return strip;
}

/** Tab goes from row to row, and the arrow keys from trial to trial. */
function moveFocus(event) {
  const line = event.target.matches("a") && event.target.closest(".cells");
  if (!line || event.altKey || event.ctrlKey || event.metaKey) return;
  const linksOf = (cells) => [...(cells?.querySelectorAll("a") ?? [])];
  const links = linksOf(line);
  const at = links.indexOf(event.target);
  const across = (rows) => {
    const lines = [...event.currentTarget.querySelectorAll(".cells:has(a)")];
    const others = linksOf(lines[lines.indexOf(line) + rows]);
    return others[at] ?? others.at(-1);
  };
  const next = {
    ArrowLeft: () => links[at - 1],
    ArrowRight: () => links[at + 1],
    ArrowUp: () => across(-1),
    ArrowDown: () => across(1),
    Home: () => links[0],
    End: () => links.at(-1),
  }[event.key]?.();
  if (!next) return;
  event.preventDefault();
  for (const link of linksOf(next.parentElement)) link.tabIndex = link === next ? 0 : -1;
  next.focus();
}

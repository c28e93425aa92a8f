// The grid of cases by repeats, with its filters. Rows are drawn a page at a time.

const FIRST_ROWS = 20;
const MORE_ROWS = 100;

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
    status.replaceChildren(statusOf(grid, end));
  }

  const controls = filters(grid.container.parentElement.id, grid.rows, (matches) => {
    grid.shownRows = matches ? grid.rows.filter(matches) : grid.rows;
    list.replaceChildren();
    extend(FIRST_ROWS);
  });
  const cells = grid.rows.flatMap(cellsOf);
  const legend = Object.entries(OUTCOMES)
    .filter(([key]) => cells.some((cell) => cell.outcome === key))
    .map(([key, words]) => el("span", el(`i.mark.${key}`), words));
  for (const [kind, words] of Object.entries(VIOLATIONS)) {
    if (cells.some((cell) => cell.violation === kind)) {
      legend.push(el("span", el(`i.mark.F.${kind}`), words));
    }
  }
  if (!cells.every(isHeld)) {
    legend.push(el("span", el("i.mark.P.absent"), "faded: not on this page"));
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
}

function statusOf({ rows, shownRows, leftOut, sides }, drawn) {
  const showing = `Showing ${count(drawn)} of ${count(shownRows.length)}`;
  if (shownRows === rows) return showing;
  if (!leftOut) return drawn ? `${showing} that match` : "No case matches.";
  const lead = drawn ? `${showing} that match. Others may not be` : "That case isn't";
  return el(
    "span",
    `${lead} on this page, which leaves out ${plural(leftOut, "case")} of the run. To read one: `,
    el("code", `${sides.at(-1).show} --case ID`),
  );
}

/** Short rows leave their room to the cases' names. */
const widestLine = (rows) =>
  Math.max(
    ...rows.flatMap((row) =>
      row.lines.map((line) => (line?.unlisted > 0 ? 99 : (line?.cells.length ?? 0))),
    ),
    5,
  );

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
    row.change in CHANGES && [" ", el(`span.badge.${row.change}`, row.change)],
    badges.map((words) => [" ", el("span.badge", words)]),
    el("p.state", el("b", row.state), row.input && ` · ${row.input}`),
  );
  const compared = row.lines.length > 1;
  const lines = row.lines.map((line, index) =>
    lineOf(line, compared && ["Before", "Now"][index]),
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
    links.length ? links : el("span.gap", withoutTrials(line)),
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

const withoutTrials = (line) =>
  "unlisted" in line ? "not run" : line.interval ? "counts only" : "no valid trial";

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
  const how = [OUTCOMES[cell.outcome], VIOLATIONS[cell.violation]].filter(Boolean).join(", ");
  const words = `Trial ${trialNumber(cell.key)}, ${how}${held ? "" : " (not on this page)"}`;
  const classes = [cell.outcome, cell.violation, !held && "absent"].filter(Boolean);
  return withAttributes(el(`a.mark.${classes.join(".")}`), {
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

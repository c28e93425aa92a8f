// The embedded grids and trials. A trial is parsed only when it is opened.

const trialTexts = new Map();
for (const line of document.getElementById("trials").textContent.split("\n")) {
  const space = line.indexOf(" ");
  if (space > 0) trialTexts.set(line.slice(0, space), line.slice(space + 1));
}

/** Numbers keep their digits where the browser can: a 64-bit id doesn't fit a double. */
function keepDigits(key, value, context) {
  const changed = typeof value === "number" && context && String(value) !== context.source;
  return changed && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value;
}

const readTrial = (anchor) =>
  trialTexts.has(anchor) ? JSON.parse(trialTexts.get(anchor), keepDigits) : null;

/** Every cell of every grid, by its trial's anchor. */
const cellsByAnchor = new Map();

function readGrid(container) {
  const grid = JSON.parse(container.querySelector("script").textContent);
  for (const row of grid.rows) {
    row.lines.forEach((line, index) => {
      if (!line) return;
      const place = { grid, row, side: grid.sides[index] };
      line.cells = readCells(line.cells, place);
      line.later = readCells(line.later, place);
      line.plain &&= readCell(line.plain, place);
    });
  }
  return Object.assign(grid, { container, shownRows: grid.rows });
}

function readCells(text, place) {
  const cells = (text ? text.split(" ") : []).map((word) => readCell(word, place));
  for (const cell of cells) cellsByAnchor.set(cell.anchor, cell);
  return cells;
}

/** Such as `F12!`: the outcome, the trial's key, and `!` for a violation, `!!` if severe. */
function readCell(word, place) {
  const key = word.slice(1).replaceAll("!", "");
  const anchor = `${place.side.prefix}trial-${key}`;
  const violation = word.endsWith("!!") ? "high" : word.endsWith("!") ? "lesser" : null;
  return { place, key, anchor, outcome: word[0], violation };
}

const grids = [...document.querySelectorAll(".grid")].map(readGrid);

const cellsOf = (row) => row.lines.flatMap((line) => (line ? [...line.cells, ...line.later] : []));
const isHeld = (cell) => trialTexts.has(cell.anchor);
const trialNumber = (key) => key.split("-")[0];

/** What to read beside a trial: one of the same case that went the other way. */
function counterpart(cell) {
  const { row } = cell.place;
  const wanted = cell.outcome === "P" ? "F" : "P";
  const plain = row.lines.flatMap((line) => line?.plain ?? []);
  const found = [...cellsOf(row), ...plain].filter(
    (other) => other.outcome === wanted && isHeld(other),
  );
  // Baselines come first, but another tool's file may have nothing to read.
  const hasWords = ({ output, steps }) => isKnown(output) || !isEmpty(steps);
  return found.find((other) => hasWords(readTrial(other.anchor))) ?? found.at(-1);
}

/** The trials of the same run and kind, in the order of the grid as it is filtered. */
function alike(cell) {
  const { grid, row, side } = cell.place;
  return (grid.shownRows.includes(row) ? grid.shownRows : grid.rows)
    .flatMap(cellsOf)
    .filter((other) => other.outcome === cell.outcome && other.place.side === side)
    .filter((other) => !cell.violation || other.violation === cell.violation)
    .filter((other) => other === cell || isHeld(other));
}

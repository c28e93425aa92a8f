// The dialog in which trials are read. The address names the open trial, so it can be shared.

const TRIAL_ANCHOR = /^(.*)trial-(\d+(?:-\d+)?)$/;

const KINDS = { P: "Pass", F: "Failure", I: "Invalid trial" };

const LONG_NAME = 30;

const dialog = withAttributes(el("dialog"), { "aria-labelledby": "trial-title", tabindex: -1 });
let neighbours = {};

/** A trial that the page names may be in no row, since a grid is bounded too. */
function cellAt(anchor) {
  if (cellsByAnchor.has(anchor)) return cellsByAnchor.get(anchor);
  const [, prefix, key] = anchor.match(TRIAL_ANCHOR) ?? [];
  const side = grids.flatMap((grid) => grid.sides).find((each) => each?.prefix === prefix);
  return side && !side.countsOnly && { anchor, key, place: { side } };
}

function followAddress() {
  const anchor = location.hash.slice(1);
  const cell = cellAt(anchor);
  if (cell) return openTrial(cell);
  dialog.close();
  const target = document.getElementById(anchor);
  if (target?.matches("details")) target.open = true;
}

function openTrial(cell) {
  const trial = readTrial(cell.anchor);
  const focused = dialog.contains(document.activeElement) && document.activeElement.dataset.step;
  dialog.replaceChildren(toolbar(cell, trial), trial ? stories(trial, cell) : notHeld(cell));
  if (!dialog.open) dialog.showModal();
  const again = focused && dialog.querySelector(`[data-step="${focused}"]:enabled`);
  (again || dialog).focus();
  dialog.scrollTop = 0;
}

function stories(trial, cell) {
  const beside = cell.place.row && counterpart(cell);
  const other = beside && readTrial(beside.anchor);
  const pair = el("div.pair", story(trial, cell, other), other && story(other, beside, trial));
  const heading = pair.querySelector("header");
  if (isKnown(trial.case_id) && asText(trial.case_id).length > LONG_NAME) {
    heading.append(el("p.note.long-name", `Case ${asText(trial.case_id)}`));
  }
  if (other) {
    const words = `Skip to one that ${OUTCOMES[beside.outcome]}`;
    heading.append(button("button.expand.skip", words, () => pair.lastChild.scrollIntoView()));
  } else if (trial.failed) {
    const never = cell.place.row?.state === "failing" && cell.place.row.lines.length === 1;
    const why = never ? "This case never passed, so there is" : "This page holds";
    heading.append(el("p.note", `${why} no passing trial to read beside this one.`));
  }
  return pair;
}

function notHeld(cell) {
  const how = cell.outcome ? ` (${OUTCOMES[cell.outcome]})` : "";
  return el(
    "article.card",
    el(
      "p",
      `Trial ${trialNumber(cell.key)}${how} isn't among those that this page holds. To read it:`,
    ),
    commandBlock(showCommand(cell)),
  );
}

function toolbar(cell, trial) {
  const cells = cell.place.row ? alike(cell) : [];
  const at = cells.indexOf(cell);
  neighbours = { ArrowLeft: cells[at - 1], ArrowRight: cells[at + 1] };
  const name = cell.place.row?.case ?? trial?.case_id;
  const title = el("h2", isKnown(name) ? `Case ${asText(name)}` : `Trial ${trialNumber(cell.key)}`);
  const kind = cell.violation ? "Violation" : KINDS[cell.outcome];
  const position = `${kind} ${count(at + 1)} of ${count(cells.length)}`;
  return el(
    "header.toolbar",
    withAttributes(title, { id: "trial-title", title: title.textContent }),
    cells.length > 1 && [
      el("span.note", position),
      stepButton("Previous", "ArrowLeft"),
      stepButton("Next", "ArrowRight"),
    ],
    button("button", "Copy link", copyLink),
    button("button", "Close", () => dialog.close()),
  );
}

function stepButton(words, key) {
  const element = button("button", words, () => step(key));
  element.disabled = !neighbours[key];
  return withAttributes(element, { "data-step": key, "aria-keyshortcuts": key });
}

/** Stepping replaces the address, so that Back leaves the dialog in one go. */
function step(key) {
  if (!neighbours[key]) return;
  setEntry(`#${neighbours[key].anchor}`);
  openTrial(neighbours[key]);
}

async function copyLink({ target }) {
  try {
    await navigator.clipboard.writeText(location.href);
    target.textContent = "Copied";
  } catch {
    target.textContent = "Copy the page's address";
  }
}

function startViewer() {
  document.body.append(dialog);
  dialog.addEventListener("close", () => {
    if (!dialog.open && cellAt(location.hash.slice(1))) leaveTrial();
  });
  dialog.addEventListener("mousedown", ({ clientX: x, clientY: y }) => {
    const { left, right, top, bottom } = dialog.getBoundingClientRect();
    if (x < left || x > right || y < top || y > bottom) dialog.close();
  });
  dialog.addEventListener("keydown", (event) => {
    if (!(event.altKey || event.ctrlKey || event.metaKey || event.shiftKey)) step(event.key);
  });
  watchAddress(followAddress);
}

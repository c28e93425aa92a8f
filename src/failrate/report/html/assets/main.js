// Start the page.

/** Paper can't be clicked, so what is folded is printed open. */
function unfoldForPrint() {
  const folded = [...document.querySelectorAll("details:not([open])")];
  for (const details of folded) details.open = true;
  const refold = () => folded.forEach((details) => (details.open = false));
  addEventListener("afterprint", refold, { once: true });
}

grids.forEach(drawGrid);
startViewer();
addEventListener("beforeprint", unfoldForPrint);

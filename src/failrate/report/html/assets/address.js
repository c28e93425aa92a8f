// The address names the open trial, and the browser's history entry keeps the filters.

/** Each grid's filters, by the id of its section. They outlast a reload. */
const keptFilters = history.state?.filters ?? {};
let followedLink = false;

/** Change the present history entry, and add none. */
function setEntry(hash, fromPage = history.state?.fromPage) {
  try {
    history.replaceState({ filters: keptFilters, fromPage }, "", location.href.split("#")[0] + hash);
  } catch {
    // A sandboxed frame may not rewrite its history.
    if (hash !== location.hash) location.hash = hash;
  }
}

/** Take a closed trial out of the address. If a link on the page added its entry, go back. */
function leaveTrial() {
  if (history.state?.fromPage) history.back();
  else setEntry("");
}

function watchAddress(follow) {
  addEventListener("click", ({ target }) => {
    followedLink = Boolean(target.closest?.('main a[href*="trial-"]'));
  });
  addEventListener("hashchange", () => {
    setEntry(location.hash, followedLink || history.state?.fromPage);
    followedLink = false;
    follow();
  });
  follow();
}

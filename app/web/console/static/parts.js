// Loads server-rendered HTML fragments after the page has loaded.

import { callApi } from "./api.js";
import { createErrorNote } from "./forms.js";

const latestUrls = new WeakMap();
const latestResponses = new WeakMap();

/** Fills `container` from `url`. Of concurrent loads, the one that started last wins. */
export async function loadFragment(container, url) {
  latestUrls.set(container, url);
  const response = await callApi("GET", url).catch((error) => error);
  if (latestUrls.get(container) !== url) return;
  container.ariaBusy = false;
  if (response instanceof Error) {
    container.replaceChildren(createErrorNote(response));
  } else if (response !== latestResponses.get(container) || !container.firstChild) {
    const focusedId = container.contains(document.activeElement) && document.activeElement.id;
    container.innerHTML = response;
    if (focusedId) document.getElementById(focusedId)?.focus();
  }
  latestResponses.set(container, response);
}

/** Loads `data-part`, and again every `data-every` seconds while the page is visible. */
export async function pollFragment(container) {
  const { part: url, every: intervalSeconds } = container.dataset;
  if (!document.hidden || !latestResponses.has(container)) await loadFragment(container, url);
  if (intervalSeconds) setTimeout(pollFragment, 1000 * intervalSeconds, container);
}

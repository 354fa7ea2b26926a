// Parts of the page that keep themselves up to date.

import { get } from "./api.js";
import { fill, h, problem } from "./dom.js";
import { json } from "./words.js";

const REFRESH_MS = 2000;
export const PATIENCE_MS = 8000;

/** Call `refresh` now and again while the tab is showing, until the signal. */
export async function keepFresh(refresh, signal, ms = REFRESH_MS) {
  if (signal.aborted) return;
  if (!document.hidden) await refresh();
  setTimeout(() => keepFresh(refresh, signal, ms), ms);
}

/**
 * A section that is drawn from a route whenever its answer changes, until the signal.
 * `path` may be a function, and the drawer is given `refresh` to call when its value changes.
 */
export function panel(heading, path, drawer, signal) {
  const [fault, content] = [h("div"), h("div", h("p.working", "Loading…"))];
  const [draw, updated] = [drawer(content, refresh), h("span.quiet.updated")];
  const route = typeof path === "function" ? path : () => path;
  let shown;

  async function refresh() {
    try {
      const asked = route();
      const data = await get(asked, PATIENCE_MS);
      if (asked !== route()) return;
      if (json([asked, data]) !== shown) draw(data);
      shown = json([asked, data]);
      fill(fault);
      fill(updated, `Updated ${new Date().toLocaleTimeString()}`);
    } catch (error) {
      const words = `${error.message} This page keeps trying.`;
      if (fault.textContent !== words) fill(fault, problem(words));
    }
    content.classList.toggle("stale", fault.hasChildNodes());
  }

  keepFresh(refresh, signal);
  const top = h("div.top", h("h2", heading), updated);
  return h("section.panel", { "aria-label": heading }, top, fault, content);
}

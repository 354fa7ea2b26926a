// The operator's view: how each expert fares, and its rollouts.

import { get } from "./api.js";
import { badge, empty, fill, h, problem, table } from "./dom.js";
import { duration, json, percent } from "./words.js";

const REFRESH_MS = 2000;
const TONES = { up: "good", slow: "wait", down: "bad", open: "bad", "half-open": "wait" };

export function showFleet(main, signal) {
  const experts = h("section", { "aria-label": "Experts" });
  fill(main, h("div.page", h("h2", "Experts"), experts));
  watch(experts, "fleet", drawExperts, signal);
}

/** Keep an element drawn from a route, until the signal. */
async function watch(element, path, draw, signal) {
  const [fault, content] = [h("div"), h("div", h("p.working", "Loading…"))];
  fill(element, fault, content);
  for (let shown; !signal.aborted; await new Promise((wake) => setTimeout(wake, REFRESH_MS))) {
    if (document.hidden && shown) continue;
    try {
      const data = await get(path);
      if (json(data) !== shown) keepingFocus(content, () => fill(content, draw(data)));
      shown = json(data);
      fill(fault);
    } catch (error) {
      const words = `${error.message} This page keeps trying.`;
      if (fault.textContent !== words) fill(fault, problem(words));
    }
    content.classList.toggle("stale", fault.hasChildNodes());
  }
}

function keepingFocus(content, redraw) {
  const id = content.contains(document.activeElement) && document.activeElement.id;
  redraw();
  if (id) document.getElementById(id)?.focus({ preventScroll: true });
}

function drawExperts(experts) {
  if (!experts.length) {
    return empty("No experts yet", h("p", "Add one: ", h("code", "bulkheads new-expert NAME")));
  }
  const rows = experts.map((expert) => [
    expert.name,
    badge(expert.health, TONES[expert.health]),
    badge(expert.breaker, TONES[expert.breaker] ?? "idle"),
    expert.revision ?? "–",
    expert.in_flight,
    expert.calls,
    percent(expert.calls ? expert.failures / expert.calls : null),
    duration(expert.p50_ms),
    duration(expert.p95_ms),
  ]);
  const headings = ["Expert", "Health", "Breaker", "Revision", "In flight", "Calls", "Failed"];
  const down = experts.filter((expert) => expert.health !== "up").map((expert) => expert.name);
  return [
    h("div.card.experts", table([...headings, "Median", "95th"], rows)),
    down.length > 0 &&
      h("p", `No answer from ${down.join(", ")}. See `, h("code", "bulkheads status"), " and the logs."),
    h("p.quiet", "Calls and their times are those of the last 15 minutes, up to 500 turns."),
  ];
}

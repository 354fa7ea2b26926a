// The operator's view: how each expert fares, and its rollouts.

import { badge, fill, h, table } from "./dom.js";
import { panel } from "./panel.js";
import { rolloutList } from "./rollouts.js";
import { duration, percent } from "./words.js";

const TONES = { up: "good", slow: "wait", down: "bad", open: "bad", "half-open": "wait" };

export function showFleet(main, signal) {
  const expertList = (element) => (experts) => fill(element, drawExperts(experts));
  const experts = panel("Experts", "fleet", expertList, signal);
  fill(main, h("div.page", experts, panel("Rollouts", "rollouts", rolloutList, signal)));
}

function drawExperts(experts) {
  if (!experts.length) {
    return h("p.card.none", "No experts yet. Add one with ", h("code", "bulkheads new-expert NAME"));
  }
  const rows = experts.map((expert) => [
    expert.name,
    expert.revision ?? "–",
    badge(expert.health, TONES[expert.health] ?? "bad"),
    badge(expert.breaker, TONES[expert.breaker] ?? "idle"),
    expert.in_flight,
    expert.calls,
    percent(expert.calls ? expert.failures / expert.calls : null),
    duration(expert.p50_ms),
    duration(expert.p95_ms),
  ]);
  const headings = ["Expert", "Revision", "Health", "Breaker", "In flight", "Calls", "Failed"];
  const down = experts
    .filter((expert) => !["up", "too old"].includes(expert.health))
    .map((expert) => expert.name);
  return [
    h("div.card.experts", table([...headings, "Median", "95th"], rows)),
    down.length > 0 &&
      h("p", `No answer from ${down.join(", ")}. See logs and `, h("code", "bulkheads status")),
    h("p.quiet", "Calls and their times are those of the last 15 minutes, up to 500 turns."),
  ];
}

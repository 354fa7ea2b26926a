// The operator's view: how the orchestrator, its model and each expert fare, and the rollouts.

import { badge, fill, h, table } from "./dom.js";
import { panel } from "./panel.js";
import { rolloutList } from "./rollouts.js";
import { cause, count, duration, moment, percent } from "./words.js";

const TONES = { up: "good", idle: "idle", slow: "wait", unsteady: "wait" };
const BREAKER_TONES = { open: "bad", "half-open": "wait" };
const FIGURES = ["Calls", "Failed", "Median", "95th"];

export function showFleet(main, signal) {
  const drawnBy = (draw) => (element) => (data) => fill(element, draw(data));
  const panels = [
    panel("Orchestrator", "fleet/orchestrator", drawnBy(drawOrchestrator), signal),
    panel("Experts", "fleet", drawnBy(drawExperts), signal),
    panel("Rollouts", "rollouts", rolloutList, signal),
  ];
  fill(main, h("div.page", panels));
}

const health = (part) => badge(part.health, TONES[part.health] ?? "bad");

function figures({ calls, failures, p50_ms, p95_ms }) {
  const share = calls ? failures / calls : null;
  const failed = share >= 0.5 ? badge(percent(share), "bad") : percent(share);
  return [calls, failed, duration(p50_ms), duration(p95_ms)];
}

function drawOrchestrator(own) {
  const { model, turned_away } = own;
  const rows = [["orchestrator", own.revision, health(own), ...figures(own)]];
  if (model) rows.push(["model", model.name, health(model), ...figures(model)]);
  const refused = `${count(turned_away, "request")} turned away in the last 15 minutes.`;
  return [
    h("div.card.own", table(["Part", "Revision", "Health", ...FIGURES], rows)),
    lastFailure("The orchestrator", own),
    model ? lastFailure("The model", model) : h("p.quiet", "No model is set, so it plans offline."),
    turned_away > 0 && h("p", refused, " ", link("See why", { status: "refused" })),
  ];
}

function lastFailure(subject, { health, last_failure: last }) {
  if (!["failing", "unsteady"].includes(health)) return null;
  const words = `${subject} last failed on ${moment(last.at)}: ${cause(last)} `;
  return h("div.problem", h("p", words, link("Open that turn", { id: last.trace })));
}

function link(words, search) {
  return h("a.onward", { href: `#turns&${new URLSearchParams(search)}` }, words);
}

function drawExperts(experts) {
  if (!experts.length) {
    return h("p.card.none", "No experts yet. Add one with ", h("code", "bulkheads new-expert NAME"));
  }
  const rows = experts.map((expert) => [
    expert.name,
    expert.revision ?? "–",
    health(expert),
    badge(expert.breaker, BREAKER_TONES[expert.breaker] ?? "idle"),
    expert.in_flight,
    ...figures(expert),
  ]);
  const headings = ["Expert", "Revision", "Health", "Breaker", "In flight", ...FIGURES];
  const down = experts
    .filter((expert) => !["up", "too old"].includes(expert.health))
    .map((expert) => expert.name);
  return [
    h("div.card.experts", table(headings, rows)),
    down.length > 0 &&
      h("p", `No answer from ${down.join(", ")}. See logs and `, h("code", "bulkheads status")),
    h("p.quiet", "Calls and their times are those of the last 15 minutes, up to 500 turns."),
  ];
}

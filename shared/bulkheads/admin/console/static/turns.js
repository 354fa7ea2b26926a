// The operator's search of the ledger. The search is in the address, so it can be passed on.

import { get } from "./api.js";
import { badge, fill, form, h, problem, table } from "./dom.js";
import { PATIENCE_MS } from "./panel.js";
import { waterfall } from "./waterfall.js";
import { cause, cost, count, FAULTS, moment, tone } from "./words.js";

const SHOWN = 50;
const STATUSES = ["failed", "refused", "denied", "rejected", "needs_input", "needs_approval"];
const FIELDS = {
  id: ["Trace or conversation", { placeholder: "Its id" }],
  user: ["User", { placeholder: "Their exact id" }],
  name: ["Name", { placeholder: "Any part of a user's id" }],
  expert: ["Expert", []],
  since: ["From", { type: "datetime-local" }],
  until: ["Until", { type: "datetime-local" }],
  revision: ["Revision"],
  status: ["Status", [...STATUSES, "pending", "abandoned", "ok"]],
  feedback: ["Thumb", ["up", "down"]],
};

export function showTurns(main, address) {
  const found = h("div", { role: "status" });
  const fields = Object.entries(FIELDS).map(([name, [label, kind]]) => {
    const field = Array.isArray(kind) ? h("select", { name }) : h("input", { name, ...kind });
    const value = address.get(name) ?? "";
    if (Array.isArray(kind)) offer(field, kind, value);
    else field.value = value;
    return h("label", label, field);
  });
  const search = form(".search", look, fields, h("button.primary", "Search"));
  let latest;

  async function look() {
    const given = [...new FormData(search)].filter(([, value]) => value.trim());
    history.replaceState(null, "", `#${["turns", new URLSearchParams(given)].join("&")}`);
    const query = new URLSearchParams([["limit", SHOWN], ...given.map(forServer)]);
    const paths = [`ledger?${query}`, `ledger/turned-away?${query}`];
    paths.push(`ledger/feedback?since=${query.get("since") ?? 0}`, "ledger/experts");
    const asked = (latest = Promise.all(paths.map((path) => get(path, PATIENCE_MS))));
    fill(found, h("p.working", "Loading…"));
    const shown = await asked.then((all) => show(query, all), (error) => problem(error.message));
    if (asked === latest) fill(found, shown);
  }

  function show(query, [turns, turnedAway, thumbs, experts]) {
    offer(search.elements.expert, experts, search.elements.expert.value);
    const isOpen = !turns.length || search.elements.status.value === "refused";
    return [turnedAwayList(turnedAway, isOpen), turnList(turns, query), thumbTable(thumbs)];
  }

  fill(main, h("div.page", h("section.panel", h("h2", "Turns"), search, found)));
  look();
}

/** The chosen value stays on offer, since old turns may name an expert that has been removed. */
function offer(select, values, chosen) {
  const words = (value) => (select.name === "status" ? value.replace("_", " ") : value) || "any";
  const all = [...new Set(["", ...values, chosen])];
  fill(select, all.map((value) => h("option", { value }, words(value))));
  select.value = chosen;
}

function forServer([name, value]) {
  if (name === "since") return [name, new Date(value) / 1000];
  if (name === "until") return [name, new Date(value) / 1000 + 60]; // the end of that minute
  return [name, value.trim()];
}

function turnList(turns, query) {
  if (!turns.length) return h("p.card.none", "No turn matches.");
  return [
    totalOf(query),
    h("ul.card.found", { "aria-label": "Turns found" }, turns.reverse().map(row)),
    turns.length === SHOWN &&
      h("p.quiet", `These are the latest ${SHOWN}, and the total is of all. Narrow the search.`),
  ];
}

/** The turns do not wait for it, since a sum over a long ledger may take seconds. */
function totalOf(query) {
  const line = h("p.total", h("span.working", "Adding up the cost…"));
  get(`ledger/summary?${query}`).then(
    ({ total }) => fill(line, h("b", count(total.turns, "turn")), ` · ${cost(total)}`),
    (error) => fill(line, `There is no total. ${error.message}`),
  );
  return line;
}

function turnedAwayList(counts, isOpen) {
  const item = (each) =>
    h(
      "li",
      h("b", each.user ?? "Unknown users"),
      " ",
      h("span.quiet", `${count(each.requests, "request")}, last on ${moment(each.last_minute)}`),
      h("p", cause(each)),
    );
  return (
    counts.length > 0 &&
    h(
      "details",
      { open: isOpen },
      h("summary", "Some requests were turned away before a turn began"),
      h("ul.card.turned-away", { "aria-label": "Turned away" }, counts.map(item)),
    )
  );
}

function thumbTable(thumbs) {
  const counts = thumbs.map(({ expert, revision, up, down }) => [expert, revision, up, down]);
  return (
    counts.length > 0 && [
      h("h3", "All users' thumbs"),
      h("div.card", table(["Expert", "Revision", "Up", "Down"], counts)),
    ]
  );
}

function row(turn) {
  const { user, status, causes, feedback, trace, thread_id } = turn;
  const experts = new Set(trace.spans.map((span) => span.expert));
  experts.delete("orchestrator");
  const summary = h(
    "summary",
    h("span.who", h("b", user), " ", h("span.quiet", [...experts].join(", "))),
    feedback && badge(`thumb ${feedback}`, feedback === "up" ? "good" : "bad"),
    causes.length > 0 && h("code", causes[0].code),
    status && badge(status, tone(status)),
    h("span.quiet", moment(trace.started_at)),
  );
  const faults = trace.spans.filter((span) => FAULTS.includes(span.status));
  const opened = h(
    "div.opened",
    causes.map((each) => h("div.problem", h("p", `Cause: ${cause(each)}`))),
    faults.map((span) => fault(span, trace.id)),
    waterfall(turn, () => (status === "needs_approval" ? status : "proposed")),
    h("p.quiet", `trace ${trace.id} · conversation ${thread_id}`),
  );
  return h("li", h("details", summary, opened));
}

/** With no reply from the expert, only the orchestrator is sure to have logged the call. */
function fault({ expert, revision, status, error }, trace) {
  const log = revision ? `${expert}, revision ${revision}` : "orchestrator";
  const what = `${expert}: ${error ?? status}. Look for trace=${trace} in the log of ${log}.`;
  return h("div.problem", h("p", what));
}

// Each expert's latest rollout: its stages, the candidate beside stable, and its controls.

import { get, post } from "./api.js";
import { badge, button, fill, h, problem, table } from "./dom.js";
import { count, duration, moment, percent } from "./words.js";

const STATES = { running: "busy", rolled_back: "bad", aborted: "idle", finished: "good" };
const VERDICTS = { wait: ["waiting", "wait"], pass: ["passed", "good"], worse: ["worse", "bad"] };
const ENDINGS = { promoted: "good", finished: "good", forced: "wait", rolled_back: "bad" };
const OUTCOMES = {
  errors: "Failed",
  slow: "Very slow",
  refusals: "Refused",
  questions: "Asked back",
  empty: "Empty",
  rejected: "Rejected",
  abandoned: "Abandoned",
};

/** Gives a function that draws a list of rollouts into `element`, again and again. */
export function rolloutList(element) {
  let cards;
  return (rollouts) => {
    const ids = rollouts.map((rollout) => rollout.id);
    if (!cards || String(ids) !== String([...cards.keys()])) {
      cards = new Map(ids.map((id) => [id, cards?.get(id) ?? new Card()]));
      const start = h("code", "bulkheads rollout start EXPERT");
      const none = h("p.card.none", "No rollouts yet. Begin one with ", start);
      fill(element, ids.length ? [...cards.values()].map((card) => card.element) : none);
    }
    for (const rollout of rollouts) cards.get(rollout.id).show(rollout);
  };
}

/** The buttons outlive each redraw, so that no click on Abort is lost and the focus stays. */
class Card {
  #rollout;
  #acting = false;
  #facts = h("div.facts");
  #fault = h("div");
  #onward = button("", () => this.#act(this.#onward.textContent.toLowerCase()), "primary");
  #accept = button("Accept the differences", () => this.#act("accept"));
  #controls = h("div.controls", this.#onward, button("Abort", () => this.#act("abort")), this.#accept);
  #pairs = h("div");
  #examples = h(
    "details.examples",
    { ontoggle: () => this.#loadExamples() },
    h("summary", "Examples"),
    this.#pairs,
  );
  element = h("section.card.rollout", this.#facts, this.#examples, this.#fault, this.#controls);

  show(rollout) {
    if (rollout.history.length < this.#rollout?.history.length) return; // an overtaken answer
    if (progress(rollout) !== progress(this.#rollout)) fill(this.#fault);
    this.#rollout = rollout;
    this.element.ariaLabel = `Rollout of ${rollout.expert}`;
    this.#onward.textContent = rollout.stage === 100 ? "Finish" : "Promote";
    this.#accept.hidden = !rollout.evidence.unaccepted.length;
    this.#examples.hidden = !rollout.plan.example_seconds;
    if (rollout.state !== "running") this.#controls.remove();
    fill(this.#facts, facts(rollout));
  }

  /** It names what this card shows, so that a card which has gone stale changes nothing. */
  async #act(action) {
    if (this.#acting && action !== "abort") return;
    this.#acting = true;
    const { expert, id, stage, evidence } = this.#rollout;
    const body = action === "accept" ? { kinds: evidence.unaccepted } : {};
    try {
      this.show(await post(`rollouts/${expert}/${action}?id=${id}&stage=${stage}`, body));
    } catch (error) {
      fill(this.#fault, problem(error.message));
    }
    this.#acting = false;
  }

  async #loadExamples() {
    const shown = (all) => (all.length ? all.map(example) : h("p.quiet", "None are kept now."));
    const asked = get(`rollouts/${this.#rollout.expert}/examples`);
    fill(this.#pairs, await asked.then(shown, (error) => problem(error.message)));
  }
}

/** A refusal is out of date once this has changed. */
function progress(rollout) {
  return String([rollout?.history.length, rollout?.evidence.verdict.outcome]);
}

function facts(rollout) {
  const { expert, state, reason, warning, evidence, moves_on_at } = rollout;
  const running = state === "running";
  const needsOperator = evidence.unaccepted.length > 0 && evidence.verdict.outcome === "wait";
  const verdict = needsOperator ? ["needs you", "wait"] : VERDICTS[evidence.verdict.outcome];
  const isBack = rollout.stable_serves === rollout.stable_revision;
  return [
    h("h3", expert, badge(state, STATES[state])),
    h("ol.stages", rollout.plan.stages.map((each) => stage(rollout, each))),
    figures(rollout),
    differences(rollout),
    notes(rollout).map((note) => h("p.quiet", note)),
    running && h("p", badge(...verdict), " ", evidence.verdict.reason),
    moves_on_at && h("p", `It moves on by itself once it passes, from ${moment(moves_on_at)}.`),
    running && rollout.stage === 100 && h("p", "Deploy it at the stable address, then finish."),
    reason && h("p", reason, isBack && " Everyone is on the stable revision."),
    warning && problem(warning),
  ];
}

function figures({ evidence: { stable, candidate }, revision, stable_revision }) {
  const seen = Object.keys(OUTCOMES).filter((it) => it === "errors" || stable[it] || candidate[it]);
  const side = (name, revision, own) => [
    ...[name, revision, own.calls, own.users],
    ...seen.map((outcome) => percent(own.calls ? own[outcome] / own.calls : null)),
    duration(own.typical_ms),
  ];
  return table(
    ["Side", "Revision", "Calls", "Users", ...seen.map((each) => OUTCOMES[each]), "Typical time"],
    [side("Stable", stable_revision, stable), side("Candidate", revision, candidate)],
  );
}

function differences({ evidence, accepted }) {
  const items = Object.entries(evidence.differences).map(([kind, times]) => {
    const by = Object.hasOwn(accepted, kind) && h("span.quiet", `accepted by ${accepted[kind]}`);
    return h("li", `${kind} (${times}×) `, by || badge("differs", "wait"));
  });
  return items.length > 0 && h("ul.differences", { "aria-label": "Differences" }, items);
}

function notes({ trial, feedback, evidence: { noise, judge } }) {
  return [
    trial && `Cases: it passed ${trial.candidate} of ${trial.cases}, and stable ${trial.stable}.`,
    trial?.as_throwaway.length > 0 &&
      `Run as a throwaway user who owns nothing: ${count(trial.as_throwaway.length, "case")}.`,
    noise.length > 0 && `Noise, as stable differs from itself too: ${noise.join("; ")}.`,
    judge &&
      `The judge read ${judge.read} of ${count(judge.pairs, "pair")}: the candidate lost ` +
        `${judge.lost} and won ${judge.won} ` +
        `(${judge.estimated ? "about " : ""}${count(judge.tokens, "token")}).`,
    ...feedback.map(({ revision, up, down }) => `Thumbs on ${revision}: ${up} up, ${down} down.`),
  ].filter(Boolean);
}

function example({ kind, task, stable, candidate }) {
  const side = (name, { status, answer, data }) => [
    h("b", `${name} (${status})`),
    h("pre", [answer, kind.includes(": data") && data].filter(Boolean).join("\n")),
  ];
  return h("div", h("h4", kind), h("pre", task), side("Stable", stable), side("Candidate", candidate));
}

function stage(rollout, stage) {
  const ending = rollout.history.find((event) => event.stage === stage);
  const current = !ending && stage === rollout.stage;
  const tone = ending ? (ENDINGS[ending.action] ?? "idle") : current ? "busy" : "ahead";
  const ended = ending && [ending.action.replace("_", " "), ending.by].filter(Boolean).join(" by ");
  return h(
    `li.${tone}`,
    { "aria-current": current && "step" },
    h("b", stage === "shadow" ? "Shadow" : `${stage}%`),
    h("span", current ? "now" : ended),
  );
}

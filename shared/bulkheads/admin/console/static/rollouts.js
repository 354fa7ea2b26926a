// Each expert's latest rollout: its stages, the candidate beside stable, and its controls.

import { get, post } from "./api.js";
import { badge, button, fill, h, problem, table } from "./dom.js";
import { keepFresh, PATIENCE_MS } from "./panel.js";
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
const ACTIONS = {
  promote: ["Promote", "Promoting…"],
  finish: ["Finish", "Finishing…"],
  abort: ["Abort", "Aborting…"],
  accept: ["Accept the differences", "Accepting…"],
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
  #underWay = new Set();
  #facts = h("div.facts");
  #fault = h("div");
  #onward = button("", () => this.#act(this.#onwardAction));
  #abort = button("", () => this.#act("abort"));
  #accept = button("", () => this.#act("accept"));
  #controls = h("div.controls", this.#onward, this.#abort, this.#accept);
  #pairs = h("div");
  #following;
  #examples = h(
    "details.examples",
    { ontoggle: () => this.#followExamples() },
    h("summary", "Examples"),
    this.#pairs,
  );
  element = h("section.card.rollout", this.#facts, this.#examples, this.#fault, this.#controls);

  get #onwardAction() {
    return this.#rollout.stage === 100 ? "finish" : "promote";
  }

  show(rollout) {
    if (rollout.history.length < this.#rollout?.history.length) return; // an overtaken answer
    if (this.#rollout && progress(rollout) !== progress(this.#rollout)) fill(this.#fault);
    this.#rollout = rollout;
    this.element.ariaLabel = `Rollout of ${rollout.expert}`;
    this.#accept.hidden = !rollout.evidence.unaccepted.length;
    this.#examples.hidden = !rollout.plan.example_seconds;
    if (rollout.state !== "running") this.#controls.remove();
    this.#drawControls();
    fill(this.#facts, facts(rollout));
  }

  #drawControls() {
    const buttons = { [this.#onwardAction]: this.#onward, abort: this.#abort, accept: this.#accept };
    for (const [action, element] of Object.entries(buttons)) {
      const isUnderWay = this.#underWay.has(action);
      element.textContent = ACTIONS[action][Number(isUnderWay)];
      element.ariaDisabled = String(!this.#allows(action));
      // Accepting is a judgement, so the page does not urge it.
      element.classList.toggle("primary", action === this.#rollout.next_step && action !== "accept");
    }
  }

  #allows(action) {
    if (action === "abort") return !this.#underWay.has(action);
    const isBarred = action === "finish" && !["deploy", "finish"].includes(this.#rollout.next_step);
    return !isBarred && !this.#underWay.size;
  }

  /** It names what this card shows, so that a card which has gone stale changes nothing. */
  async #act(action) {
    if (!this.#allows(action)) return;
    this.#underWay.add(action);
    fill(this.#fault);
    this.#drawControls();
    const { expert, id, stage, evidence } = this.#rollout;
    const body = action === "accept" ? { kinds: evidence.unaccepted } : {};
    try {
      this.show(await post(`rollouts/${expert}/${action}?id=${id}&stage=${stage}`, body));
    } catch (error) {
      const shown = problem(error.message);
      fill(this.#fault, shown);
      if (error.status !== 409) removeOnceAnswered(shown);
    }
    this.#underWay.delete(action);
    this.#drawControls();
  }

  /** Examples come and expire with no change to the rollout, so an open box asks on its own. */
  #followExamples() {
    this.#following?.abort();
    if (!this.#examples.open) return;
    const following = (this.#following = new AbortController());
    let shown;
    keepFresh(async () => {
      if (!this.element.isConnected) return following.abort();
      const path = `rollouts/${this.#rollout.expert}/examples`;
      const found = await get(path, PATIENCE_MS).catch((error) => error.message);
      if (shown !== (shown = JSON.stringify(found))) fill(this.#pairs, examples(found));
    }, following.signal);
  }
}

/** A refusal is out of date once this has changed. The counts in a reason change all the time. */
function progress({ history, next_step, stable_serves, evidence: { verdict, unaccepted } }) {
  const reason = verdict.reason.replace(/[\d.]+/g, "");
  return String([history.length, next_step, stable_serves, reason, unaccepted]);
}

/** An error on the way is out of date once the orchestrator answers. It stays long enough to read. */
async function removeOnceAnswered(element) {
  while (element.isConnected) {
    await new Promise((resolve) => setTimeout(resolve, PATIENCE_MS));
    await get("rollouts", PATIENCE_MS).then(() => element.remove(), () => {});
  }
}

function facts(rollout) {
  const { expert, state, reason, warning, evidence, moves_on_at, next_step } = rollout;
  const running = state === "running";
  const verdict = next_step === "accept" ? ["needs you", "wait"] : VERDICTS[evidence.verdict.outcome];
  const isBack = rollout.stable_serves === rollout.stable_revision;
  return [
    h("h3", expert, badge(state, STATES[state])),
    h("ol.stages", rollout.plan.stages.map((each) => stage(rollout, each))),
    figures(rollout),
    differences(rollout),
    coverage(rollout).map((note) => h("p", note)),
    notes(rollout).map((note) => h("p.quiet", note)),
    running && h("p", badge(...verdict), " ", evidence.verdict.reason),
    moves_on_at && h("p", `It moves on by itself once it passes, from ${moment(moves_on_at)}.`),
    next_step === "deploy" && h("p", "Deploy it at the stable address, then finish."),
    next_step === "finish" && h("p", "The stable address serves it, so you can finish."),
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
    const words = Object.hasOwn(evidence.diffs, kind) && diff(evidence.diffs[kind]);
    return h("li", `${kind} (${times}×) `, by || badge("differs", "wait"), words);
  });
  return items.length > 0 && h("ul.differences", { "aria-label": "Differences" }, items);
}

function diff({ changes, hidden }) {
  const line = ({ before, old, new: now, after }) =>
    h("p.change", before, old && h("del", old), now && h("ins", now), after);
  const unseen = `Not shown, as too few users have met it: ${count(hidden, "change")}.`;
  return [...changes.map(line), hidden > 0 && h("p.quiet", unseen)];
}

/** The operations that the figures above say nothing of, or that users are kept from. */
function coverage({ state, stage, not_comparable, evidence: { uncompared, held_back } }) {
  const isMoving = state === "running" && stage !== "shadow";
  return [
    [isMoving ? "Never compared, so still on stable" : "Never compared", uncompared],
    ["Back on stable while a difference waits", isMoving ? held_back : []],
    ["Cannot be compared", not_comparable],
  ].flatMap(([what, names]) => (names.length ? `${what}: ${names.join(", ")}.` : []));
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

function examples(found) {
  if (typeof found === "string") return problem(found);
  return found.length ? found.map(example) : h("p.quiet", "None are kept now.");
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

// Each expert's latest rollout: its stages, the candidate beside stable, and its controls.

import { post } from "./api.js";
import { badge, button, fill, h, problem, table } from "./dom.js";
import { duration, percent } from "./words.js";

const STATES = { running: "busy", rolled_back: "bad", aborted: "idle", finished: "good" };
const VERDICTS = { wait: ["waiting", "wait"], pass: ["passed", "good"], worse: ["worse", "bad"] };
const ENDINGS = { promoted: "good", finished: "good", forced: "wait", rolled_back: "bad" };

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
  #controls = h("div.controls", this.#onward, button("Abort", () => this.#act("abort")));
  element = h("section.card.rollout", this.#facts, this.#fault, this.#controls);

  show(rollout) {
    if (rollout.history.length < this.#rollout?.history.length) return; // an overtaken answer
    if (progress(rollout) !== progress(this.#rollout)) fill(this.#fault);
    this.#rollout = rollout;
    this.element.ariaLabel = `Rollout of ${rollout.expert}`;
    this.#onward.textContent = rollout.stage === 100 ? "Finish" : "Promote";
    if (rollout.state !== "running") this.#controls.remove();
    fill(this.#facts, facts(rollout));
  }

  async #act(action) {
    if (this.#acting && action !== "abort") return;
    this.#acting = true;
    try {
      this.show(await post(`rollouts/${this.#rollout.expert}/${action}`));
    } catch (error) {
      fill(this.#fault, problem(error.message));
    }
    this.#acting = false;
  }
}

/** A refusal is out of date once this has changed. */
function progress(rollout) {
  return String([rollout?.history.length, rollout?.evidence.verdict.outcome]);
}

function facts(rollout) {
  const { expert, state, reason, evidence } = rollout;
  const side = (name, revision, { calls, errors, typical_ms }) => {
    const failed = percent(calls ? errors / calls : null);
    return [name, revision, calls, failed, duration(typical_ms)];
  };
  const sides = [
    side("Stable", rollout.stable_revision, evidence.stable),
    side("Candidate", rollout.revision, evidence.candidate),
  ];
  const differences = Object.entries(evidence.differences).map(([what, n]) => `${what} (${n}×)`);
  const running = state === "running";
  return [
    h("h3", expert, badge(state, STATES[state])),
    h("ol.stages", rollout.plan.stages.map((each) => stage(rollout, each))),
    table(["Side", "Revision", "Calls", "Failed", "Typical time"], sides),
    differences.length > 0 && h("p.quiet", `Their answers differed in ${differences.join(", ")}.`),
    running && h("p", badge(...VERDICTS[evidence.verdict.outcome]), " ", evidence.verdict.reason),
    running && rollout.stage === 100 && h("p", "Deploy it at the stable address, then finish."),
    reason && h("p", reason, " Everyone is on the stable revision."),
  ];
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

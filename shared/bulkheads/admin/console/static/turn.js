// One turn: what was asked, each expert's result as it comes, the reply, and the waterfall.

import { badge, fill, h } from "./dom.js";
import { markdown } from "./markdown.js";
import { saveButtons } from "./saving.js";
import { thumbs } from "./thumbs.js";
import { waterfall } from "./waterfall.js";
import { json, tone } from "./words.js";

const FATES = {
  declined: "Your next message declined this, so it was not done.",
  "asked again": "This is asked again below.",
};

export class TurnView {
  #asked = h("div");
  #said = h("div.words");
  #draft = h("div.draft", { "aria-live": "off" });
  #written = "";
  #results = h("ul.results");
  #files = h("div");
  #footer = h("div");
  #thumbs = h("div", { "aria-live": "off" });
  #trace = h("div.trace", { "aria-live": "off" });
  #parts = [this.#said, this.#draft, this.#results, this.#files, this.#footer, this.#thumbs];
  #rows = new Map();
  #shown;
  element = h(
    "article.turn",
    this.#asked,
    h("div.answer", h("div.said", ...this.#parts), this.#trace),
  );

  /** Draw a turn as the thread has it. One that is unchanged keeps what the reader has opened. */
  show(turn, approvalCard, rating) {
    const { asked, parts = [], results = [], files = [], trace } = turn;
    const unanswered = !parts.length && h("p.quiet", "This turn ended without a reply.");
    const waited = results.some(({ status }) => status === "needs_approval");
    const fate = waited && turn.fate && h("p.quiet", FATES[turn.fate]);
    fill(this.#footer, approvalCard || fate || unanswered);
    const shown = json([turn, Boolean(approvalCard)]);
    if (this.#shown === shown) return;
    this.#shown = shown;
    fill(this.#asked, asked && h("p.asked", asked));

    // The card shows what waits, so the message need not. Nor is an edit's original shown.
    const hidden = approvalCard ? ["outdated", "waiting"] : ["outdated"];
    fill(this.#said, parts.filter(({ state }) => !hidden.includes(state)).map(paragraph));
    this.#rows.clear();
    this.#written = "";
    fill(this.#draft);
    fill(this.#results);
    fill(this.#files, saveButtons(files));
    fill(this.#trace, trace && waterfall(turn, (span) => outcome(span, turn, approvalCard)));
    fill(this.#thumbs, trace && parts.length > 0 && !approvalCard && thumbs(trace.id, rating));
  }

  /** A result as it comes, until the turn's message takes its place. */
  add(result) {
    if (["needs_approval", "handoff"].includes(result.status)) return;
    const row = resultRow(result);
    if (this.#rows.has(result.task_id)) this.#rows.get(result.task_id).replaceWith(row);
    else this.#results.append(row);
    this.#rows.set(result.task_id, row);
  }

  /** More of the reply as it is written, until the turn's message takes its place. */
  write(text) {
    this.#written += text;
    fill(this.#draft, markdown(this.#written));
  }

  begin() {
    this.#shown = undefined;
    fill(this.#footer, h("p.working", "Working…"));
  }

  /** Take away what belongs to a turn in progress: the sign of work, or the approval. */
  end() {
    fill(this.#footer);
  }
}

/** What has become of the proposal that a call brought back. */
function outcome(span, { trace, results, fate }, approvalCard) {
  const id = span.task?.id;
  const own = trace.spans.filter((each) => each.task?.id === id && each.status === span.status);
  const { status } = results.find((result) => result.task_id === id) ?? {};
  if (span !== own.at(-1) || !["needs_approval", "rejected"].includes(status)) return "proposed";
  return status === "rejected" || approvalCard ? status : (fate ?? "proposed");
}

function resultRow({ expert, status, answer }) {
  const heading = h("h2", expert, status !== "ok" && badge(status, tone(status)));
  return h("li.result", heading, markdown(answer));
}

/** An expert's answer stands under that expert's name. An effect is never read as Markdown. */
function paragraph({ kind, text, effect, expert, status }) {
  if (kind === "answer") return h("ul.results", resultRow({ expert, status, answer: text }));
  return kind === "proposal" ? h("p.text", `Proposed: ${effect}`) : markdown(text);
}

// One turn: what was asked, each expert's result as it comes, the reply, and the waterfall.

import { badge, fill, h } from "./dom.js";
import { waterfall } from "./waterfall.js";
import { json, tone } from "./words.js";

export class TurnView {
  #asked = h("div");
  #results = h("ul.results");
  #reply = h("div");
  #footer = h("div");
  #trace = h("div.trace", { "aria-live": "off" });
  #rows = new Map();
  #shown;
  element = h(
    "article.turn",
    this.#asked,
    h("div.answer", h("div.said", this.#results, this.#reply, this.#footer), this.#trace),
  );

  /** Draw a turn as the thread has it. One that is unchanged keeps what the reader has opened. */
  show(turn, approvalCard) {
    const unanswered = !turn.reply && h("p.quiet", "This turn ended without a reply.");
    fill(this.#footer, approvalCard || unanswered);
    const shown = json([turn, Boolean(approvalCard)]);
    if (this.#shown === shown) return;
    this.#shown = shown;
    const { asked, reply, results = [], trace } = turn;
    fill(this.#asked, asked && h("p.asked", asked));

    const { told, rest } = attribute(reply ?? "", results);
    this.#rows.clear();
    fill(this.#results);
    for (const result of reply ? told : results) {
      if (!(approvalCard && result.status === "needs_approval")) this.add(result);
    }
    fill(this.#reply, rest && prose(rest));
    fill(this.#trace, trace && waterfall(turn));
  }

  add({ task_id, expert, status, answer }) {
    if (!this.#rows.has(task_id)) {
      this.#rows.set(task_id, this.#results.appendChild(h("li.result")));
    }
    const heading = h("h2", expert, status !== "ok" && badge(status, tone(status)));
    fill(this.#rows.get(task_id), heading, prose(answer));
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

/** A reply is mostly experts' answers in a row: which results it tells, and what else it says. */
function attribute(reply, results) {
  const apart = (text) => `\n\n${text}\n\n`;
  const told = results.filter(({ answer }) => answer && apart(reply).includes(apart(answer)));
  let rest = apart(reply);
  for (const { answer } of told) rest = rest.replace(apart(answer), "\n\n");
  return { told, rest: rest.trim() };
}

/** Text as it is, except that lines which begin with ">" are set as a quotation. */
function prose(text) {
  return text.split(/((?:^>(?: .*)?$\n?)+)/m).map((part, n) => {
    if (n % 2) return h("blockquote.text", part.replace(/^> ?/gm, "").trim());
    return part.trim() ? h("p.text", part.replace(/^\n+|\n+$/g, "")) : null;
  });
}

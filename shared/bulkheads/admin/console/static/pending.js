// A user's own work that outlives its turn: a job, or a request that waits for an approver.

import { get, remove } from "./api.js";
import { badge, button, fill, h, problem } from "./dom.js";
import { markdown } from "./markdown.js";
import { keepFresh } from "./panel.js";
import { saveButtons } from "./saving.js";
import { json, moment, tone } from "./words.js";

/** Under a conversation: what it has pending, and its files. `onNews` says if it could tell. */
export class PendingStrip {
  element = h("ul.items.pending", { "aria-label": "Pending work" });
  #thread;
  #isWatching = false;
  #shown;
  #asked = new Set();

  constructor(onNews, signal) {
    keepFresh(() => this.#refresh(onNews).catch(() => {}), signal);
  }

  /** Look again, and go on looking for as long as something is open. */
  watch(thread) {
    [this.#thread, this.#isWatching] = [thread, true];
  }

  async #refresh(onNews) {
    if (!this.#isWatching) return;
    this.#isWatching = false;
    const entries = await get(`pending?data=false&thread=${this.#thread.id}`).catch((error) => {
      this.#isWatching = true;
      throw error;
    });
    const isOpen = ({ status }) => status === "pending";
    // News that must wait behind an open question is asked for once. The next reply brings it.
    const marks = entries.filter((entry) => entry.has_news).map((entry) => json(entry));
    const hasNews = marks.some((mark) => !this.#asked.has(mark));
    this.#isWatching ||= hasNews || entries.some(isOpen);
    const shown = entries.filter((entry) => isOpen(entry) || entry.file);
    if (json(shown) !== this.#shown) fill(this.element, shown.map((each) => pendingItem(each)));
    this.#shown = json(shown);
    if (hasNews && (await onNews())) marks.forEach((mark) => this.#asked.add(mark));
  }
}

export function pendingItem(entry, inFull = false) {
  const { ticket, status, expert, effect, progress, result, files } = entry;
  const fault = h("div");
  const cancel = () =>
    remove(`pending/${ticket}`).catch((error) => fill(fault, problem(error.message)));
  return h(
    "li.card",
    h("h3", expert, " ", badge(status, tone(status))),
    h("p.text", effect),
    progress !== "" && h("p.quiet", progress),
    inFull && result && h("div", markdown(result.answer)),
    saveButtons(files),
    h(
      "div.controls",
      entry.can_cancel && button("Cancel", cancel),
      inFull && h("a.quiet", { href: `#thread=${entry.thread_id}` }, "Its conversation"),
      inFull && h("span.quiet", moment(entry.opened_at)),
    ),
    fault,
  );
}

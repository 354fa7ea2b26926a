// The open conversation: its turns, the one in progress, and the approval that waits.

import { approvalCard } from "./approval.js";
import { button, fill, h, problem } from "./dom.js";
import { contentOf, wordsOf } from "./files.js";
import { Thread } from "./thread.js";
import { TurnView } from "./turn.js";

export class Conversation {
  busy = false;
  #thread;
  #views = [];
  #events;
  #card;
  #log = h("div.turns", { role: "log", "aria-label": "Conversation" });
  #notice = h("div");
  element = h("div.scroller", this.#log, this.#notice);

  /** `events` are `onThread(thread)`, `onBusy(busy)` and `onSettled(approvalCard, thread)`. */
  constructor(events) {
    this.#events = events;
  }

  greet(welcome) {
    fill(this.#notice, welcome);
  }

  open(thread) {
    this.#thread = thread;
    return this.#work(async () => {
      fill(this.#notice, h("p.working", { role: "status" }, "Loading the conversation…"));
      const runs = await thread.unfinished();
      if (!runs.length) return;
      await this.#redraw(true);
      fill(this.#notice);
      this.#follow(this.#view(Math.max(this.#views.length - 1, 0)));
      await Promise.all(runs.map((run) => thread.join(run)));
    }, true);
  }

  /** Resolves to whether the message was sent and answered. */
  say(text, files) {
    return this.#work(async () => {
      const content = await contentOf(text, files);
      this.#views.at(-1)?.end();
      const view = this.#view(this.#views.length);
      view.show({ asked: wordsOf(content) });
      const listener = this.#follow(view);
      if (!this.#thread) {
        this.#thread = await Thread.create(wordsOf(content));
        this.#events.onThread(this.#thread);
      }
      await this.#thread.say(content, listener);
    });
  }

  /** Have the thread tell what has become of its pending work. An approval is not disturbed. */
  async tellNews() {
    if (this.#card || this.#notice.hasChildNodes()) return false;
    return this.#work(() => this.#thread.news(this.#follow(this.#view(this.#views.length))));
  }

  #decide(approval, decisions) {
    const view = this.#views.at(-1);
    return this.#work(() => this.#thread.decide(approval, decisions, this.#follow(view)));
  }

  #follow(view) {
    view.begin();
    this.#scroll();
    const scrolling = (show) => (news) => {
      show.call(view, news);
      this.#scroll();
    };
    return { onResult: scrolling(view.add), onText: scrolling(view.write) };
  }

  /** Do one thing at a time, then show what the thread holds. */
  async #work(action, withHistory = false) {
    if (this.busy) return false;
    this.#events.onBusy((this.busy = true));
    fill(this.#notice);
    try {
      await action();
      const card = await this.#redraw(withHistory);
      fill(this.#notice);
      this.#events.onSettled(card, this.#thread);
      return true;
    } catch (error) {
      this.#fail(error);
      return false;
    } finally {
      this.#events.onBusy((this.busy = false));
      this.#scroll();
    }
  }

  async #redraw(withHistory) {
    const { turns, approval, ratings } = await this.#thread.read({ withHistory });
    const card = approval && approvalCard(approval, (made) => this.#decide(approval, made));
    for (const view of this.#views.splice(turns.length)) view.element.remove();
    for (const [n, turn] of turns.entries()) {
      this.#view(n).show(turn, n === turns.length - 1 && card, ratings[turn.trace?.id]);
    }
    this.#card = card;
    return card;
  }

  #fail(error) {
    this.#views.at(-1)?.end();
    if ([404, 422].includes(error.status)) {
      this.#thread = undefined;
      this.#views = [];
      fill(this.#log);
      const gone = "You have no such conversation. Choose another, or write to begin a new one.";
      return fill(this.#notice, problem(gone));
    }
    // The run may have gone on without us, so look before sending anything twice.
    const look = this.#thread && button("Check the conversation", () => this.open(this.#thread));
    return fill(this.#notice, problem(error.message, look));
  }

  #view(n) {
    if (!this.#views[n]) {
      this.#views[n] = new TurnView();
      this.#log.append(this.#views[n].element);
    }
    return this.#views[n];
  }

  #scroll() {
    this.element.scrollTop = this.element.scrollHeight;
  }
}

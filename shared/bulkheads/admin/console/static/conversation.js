// The open conversation: its turns, the approval that waits, and the messages not sent.

import { session } from "./api.js";
import { approvalCard } from "./approval.js";
import { button, fill, h, problem } from "./dom.js";
import { filesOf } from "./drafts.js";
import { contentOf, wordsOf } from "./files.js";
import { keepFresh } from "./panel.js";
import { Thread } from "./thread.js";
import { TurnView } from "./turn.js";
import { unsentItem } from "./unsent.js";
import { json } from "./words.js";

const IS_DRAWN = Symbol("An action returns this if it has just read the thread itself.");

export class Conversation {
  busy = false;
  #token = session.token();
  #thread;
  #views = [];
  #events;
  #drafts;
  #exists = false; // whether the server is known to have the thread
  #approval; // the one that the card was drawn from
  #card;
  #isInDoubt = false; // whether a run may have gone on without us
  #earlier = h("div.earlier");
  #earlierButton = button("Earlier messages", () => this.#showEarlier());
  #log = h("div.turns", { role: "log", "aria-label": "Conversation" });
  #unsent = h("ul.unsent", { "aria-label": "Not sent" });
  #notice = h("div");
  element = h("div.scroller", this.#earlier, this.#log, this.#unsent, this.#notice);

  /**
   * `events` are `onThread(thread)`, `onBusy(busy)`, `onStoppable(is)`,
   * `onSettled(approvalCard, thread)`, and `onEdit(message)` for an unsent message that is taken
   * back.
   */
  constructor(drafts, events, signal) {
    [this.#drafts, this.#events] = [drafts, events];
    keepFresh(() => this.#watch(), signal);
  }

  greet(welcome) {
    this.#listUnsent();
    if (!this.#drafts.unsent.length) fill(this.#notice, welcome);
  }

  open(thread) {
    [this.#thread, this.#exists] = [thread, true];
    return this.#check();
  }

  /** Under its id, a message that was tried before is not done twice. */
  say(message) {
    return this.#work(async () => {
      // An unsent message keeps its thread's id, since it may have begun that conversation.
      const tried = message.thread ?? this.#drafts.unsent[0]?.thread;
      this.#thread ??= new Thread(tried);
      this.#isInDoubt ||= Boolean(tried);
      message = { ...message, thread: this.#thread.id };
      this.#drafts.add(message);
      if (this.#isInDoubt) await this.#catchUp();
      const { turns } = this.#thread;
      const place = turns.findIndex(({ messageId }) => messageId === message.id);
      if (place >= 0 && (turns[place].parts.length || turns[place + 1])) return;
      this.#drafts.add(message); // one that arrived and got no reply was dropped just now
      const content = await contentOf(message.text, filesOf(message));
      this.#views.at(-1)?.end();
      const view = this.#view(place < 0 ? turns.length : place);
      view.show({ asked: wordsOf(message.text, filesOf(message)) });
      const listener = this.#follow(view);
      const onStart = () => {
        listener.onStart();
        this.#noteThread();
        this.#drafts.add({ ...message, hasArrived: true });
      };
      this.#checkSender();
      await this.#thread.say(message.id, content, { ...listener, onStart });
    });
  }

  /** The run then ends by itself, and the next reply tells what it had changed. */
  async stop() {
    this.#events.onStoppable(false);
    try {
      await this.#thread.stop();
    } catch (error) {
      if (!this.busy) return;
      fill(this.#notice, problem(`It was not stopped. ${error.message}`));
      this.#events.onStoppable(true);
    }
  }

  /** Have the thread tell what has become of its pending work. An approval is not disturbed. */
  async tellNews() {
    if (this.#card || this.#notice.hasChildNodes()) return false;
    return this.#work(() => this.#thread.news(this.#follow(this.#view(this.#views.length))));
  }

  #decide(approval, decisions) {
    return this.#work(async () => {
      if (this.#isInDoubt) await this.#catchUp();
      if (this.#approval?.id !== approval.id) return; // an earlier try has decided it
      await this.#thread.decide(approval, decisions, this.#follow(this.#views.at(-1)));
    });
  }

  /** Someone else may have signed in while a message was on its way. It then stays unsent. */
  #checkSender() {
    if (session.token() !== this.#token) throw new Error("The sign-in has changed.");
  }

  /** Show what another window, or a program, has added. After a failure, the user asks for that. */
  async #watch() {
    const isIdle = () => this.#exists && !this.busy && !this.#isInDoubt;
    if (!isIdle()) return;
    const hasChanged = await this.#thread.hasChanged().catch(({ status }) => status === 404);
    if (hasChanged && isIdle()) await this.#work(() => {});
  }

  #check() {
    return this.#work(async () => {
      fill(this.#notice, h("p.working", { role: "status" }, "Loading the conversation…"));
      await this.#redraw();
      if (!this.#thread.isRunning) return IS_DRAWN;
      fill(this.#notice);
      this.#follow(this.#view(Math.max(this.#views.length - 1, 0))).onStart();
      await this.#thread.idle();
    });
  }

  /** Learn what became of a request that seemed to fail, so that nothing is sent twice. */
  async #catchUp() {
    this.#views.at(-1)?.begin();
    try {
      await this.#thread.idle();
      await this.#redraw();
    } catch (error) {
      if (this.#exists || error.status !== 404) throw error;
    }
  }

  /** A new conversation gets its address, and its drafts, once the server has it. */
  #noteThread() {
    if (this.#exists) return;
    this.#exists = true;
    this.#drafts.moveTo(this.#thread.id);
    this.#events.onThread(this.#thread);
  }

  async #showEarlier() {
    if (this.busy) return;
    this.#events.onBusy((this.busy = true));
    try {
      const count = await this.#thread.readEarlier();
      const below = this.element.scrollHeight - this.element.scrollTop;
      const views = Array.from({ length: count }, () => new TurnView());
      this.#views.unshift(...views);
      this.#log.prepend(...views.map((view) => view.element));
      this.#draw();
      this.element.scrollTop = this.element.scrollHeight - below;
    } catch (error) {
      fill(this.#earlier, problem(error.message, this.#earlierButton));
    } finally {
      this.#events.onBusy((this.busy = false));
    }
  }

  #follow(view) {
    view.begin();
    this.#scroll();
    const scrolling = (show) => (news) => {
      show.call(view, news);
      this.#scroll();
    };
    const onStart = () => this.#events.onStoppable(true);
    return { onStart, onResult: scrolling(view.add), onText: scrolling(view.write) };
  }

  /** Do one thing at a time, then show what the thread holds. */
  async #work(action) {
    if (this.busy) return false;
    this.#events.onBusy((this.busy = true));
    fill(this.#notice);
    fill(this.#unsent);
    try {
      if ((await action()) !== IS_DRAWN) await this.#redraw();
      this.#isInDoubt = false;
      fill(this.#notice);
      this.#events.onSettled(this.#card, this.#thread);
      return true;
    } catch (error) {
      this.#fail(error);
      return false;
    } finally {
      this.#events.onStoppable(false);
      this.#events.onBusy((this.busy = false));
      this.#listUnsent();
      this.#scroll();
    }
  }

  async #redraw() {
    await this.#thread.read();
    const { turns, approval } = this.#thread;
    if (turns.length) this.#noteThread();
    if (json(approval) !== json(this.#approval)) {
      this.#approval = approval;
      this.#card = approval && approvalCard(approval, (made) => this.#decide(approval, made));
    }
    this.#drafts.drop(turns.map(({ messageId }) => messageId));
    this.#draw();
  }

  #draw() {
    const { turns = [], ratings, hasEarlier } = this.#thread ?? {};
    for (const view of this.#views.splice(turns.length)) view.element.remove();
    for (const [n, turn] of turns.entries()) {
      const [fate, card] = [turns[n + 1]?.earlier_approval, n === turns.length - 1 && this.#card];
      this.#view(n).show({ ...turn, fate }, card, ratings[turn.id]);
    }
    fill(this.#earlier, hasEarlier && this.#earlierButton);
  }

  #listUnsent() {
    const item = (message) =>
      unsentItem(message, {
        onSend: () => this.say(message),
        onEdit: () => {
          this.#events.onEdit(message);
          this.#drafts.drop([message.id]);
          this.#listUnsent();
        },
      });
    fill(this.#unsent, this.#drafts.unsent.map(item));
  }

  /** Go back to what the thread was last known to hold, with its approval. */
  #fail(error) {
    const isGone = this.#exists && [404, 422].includes(error.status);
    if (isGone) {
      this.#thread = this.#card = this.#approval = undefined;
      this.#exists = false;
    }
    this.#isInDoubt = true;
    this.#draw();
    const gone = "You have no such conversation. Choose another, or write to begin a new one.";
    const look = this.#exists && button("Check the conversation", () => this.#check());
    fill(this.#notice, problem(isGone ? gone : error.message, look));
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

// One conversation on the server: its runs go to /ag-ui, and its turns are read in pages.

import { get, post, remove, stream } from "./api.js";
import { wordsOf } from "./files.js";

const LATEST_MESSAGES = 6;
const WAIT_MS = 500;

export class Thread {
  /** The turns that have been read, oldest first. Each has `asked`, and its replies' `parts`. */
  turns = [];
  /** The approval that waits. */
  approval;
  ratings = {};
  isRunning = false;
  #before;
  #lastEvent;

  constructor(id = uuid()) {
    this.id = id;
    this.path = `conversations/${encodeURIComponent(id)}`;
  }

  /** The `count` that were used last, and whether there are more. */
  static async recent(count) {
    const found = new Map();
    let offset = 0;
    while (offset !== null && found.size < count) {
      const page = await get(`conversations?offset=${offset}`);
      for (const each of page.conversations) found.set(each.id, each);
      offset = page.next_offset;
    }
    return { threads: [...found.values()], hasMore: offset !== null };
  }

  get hasEarlier() {
    return Boolean(this.#before);
  }

  /** Read the latest turns. Those before them are kept, unless there is a gap or a new branch. */
  async read() {
    const latest = `${this.path}/messages?limit=${LATEST_MESSAGES}`;
    let page = this.turns.length > 0 && (await get(latest));
    let kept = page ? this.turns.findIndex(({ before }) => before === page.before) : -1;
    if (kept < 0) {
      const thumbs = `feedback?thread=${encodeURIComponent(this.id)}`;
      [page, this.ratings] = await Promise.all([get(`${this.path}/messages`), get(thumbs)]);
      [kept, this.#before] = [0, page.before];
    }
    this.turns = [...this.turns.slice(0, kept), ...turnsOf(page)];
    this.approval = page.interrupt;
    [this.#lastEvent, this.isRunning] = [page.last_event, page.is_running];
  }

  /** Read the page before the oldest turn, and return how many turns it has. */
  async readEarlier() {
    const page = await get(`${this.path}/messages?before=${this.#before}`);
    const turns = turnsOf(page);
    [this.turns, this.#before] = [[...turns, ...this.turns], page.before];
    return turns.length;
  }

  /** Whether a run that we have not read has ended, as one from another window. */
  async hasChanged() {
    const now = await get(this.path);
    return !now.is_running && now.last_event !== this.#lastEvent;
  }

  /** Wait for a run that goes on without us, as after a reload in the middle of a turn. */
  async idle() {
    while ((await get(this.path)).is_running) await new Promise((go) => setTimeout(go, WAIT_MS));
  }

  delete() {
    return remove(this.path);
  }

  stop() {
    return post(`${this.path}/stop`);
  }

  say(id, content, listener) {
    return this.#run({ messages: [{ id, role: "user", content }] }, listener);
  }

  news(listener) {
    return this.#run({ forwardedProps: { news: true } }, listener);
  }

  /** By the interrupt's id, an answer can meet only the approval that it was meant for. */
  async decide({ id }, decisions, listener) {
    const resume = [{ interruptId: id, status: "resolved", payload: { decisions } }];
    const [again] = (await this.#run({ resume }, listener)).interrupts ?? [];
    if (again?.id === id) throw new Error(again.metadata.error ?? "Please decide again.");
  }

  /** Returns the run's outcome. A reload or a lost connection does not stop it. */
  async #run(request, { onStart, onResult, onText }) {
    const forwardedProps = { ...request.forwardedProps, on_disconnect: "continue" };
    const body = { threadId: this.id, runId: uuid(), messages: [], ...request, forwardedProps };
    for await (const { type, ...event } of stream("ag-ui", body)) {
      if (type === "RUN_STARTED") onStart();
      if (type === "CUSTOM" && event.name === "result") {
        if (!event.value.for_planner && !event.value.streamed) onResult(event.value.result);
      }
      // The last piece repeats the results, and comes only when the turn is there to be read.
      if (type === "TEXT_MESSAGE_CONTENT" && !event.metadata?.is_last) onText(event.delta);
      if (type === "RUN_ERROR") throw new Error(event.message);
      if (type === "RUN_FINISHED") return event.outcome;
    }
    throw new Error("The connection to the orchestrator was lost.");
  }
}

/** A turn has a message before each approval, and one at its end. */
function turnsOf(page) {
  const turns = page.turns.map((turn) => ({ ...turn, parts: [] }));
  const brought = []; // a history that a caller brought has no turns of its own
  for (const { id, role, text, files, parts, turn: own, event } of page.messages) {
    const isNext = role === "user" || brought.at(-1)?.event !== event;
    if (!own && isNext) brought.push({ event, parts: [] });
    const turn = own ? turns.find((each) => each.id === own) : brought.at(-1);
    if (role === "user") Object.assign(turn, { messageId: id, asked: wordsOf(text, files) });
    else turn.parts.push(...(parts ?? [{ kind: "note", text }]));
  }
  return [...brought, ...turns].sort((a, b) => a.event - b.event);
}

/** `crypto.randomUUID` needs HTTPS. */
function uuid() {
  const digit = () => (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16);
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replaceAll("x", digit);
}

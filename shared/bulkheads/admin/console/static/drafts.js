// What a user has written and a thread does not hold yet. It is kept in `localStorage`, under
// their name, because a new sign-in may open another tab.

const NOTHING = { text: "", unsent: [] };
const prefix = (user) => `bulkheads.drafts ${JSON.stringify([location.pathname, user])} `;

// Files are too large to store, so they last only as long as the page. By their message's id.
const attached = new Map();
// So do the drafts for which the storage has no room. By their key.
const unstored = new Map();

/** A message's id tells it from a copy of itself. Sent again, it keeps that of its `earlier` try. */
export function newMessage(text, files, earlier) {
  let id = earlier?.id;
  id ??= crypto.getRandomValues(new Uint32Array(4)).join("-"); // `randomUUID` needs HTTPS
  attached.set(id, files);
  return { id, text, names: files.map((file) => file.name), thread: earlier?.thread };
}

export function filesOf(message) {
  return attached.get(message.id) ?? [];
}

export function eraseDrafts(user) {
  const keys = [...Object.keys(localStorage), ...unstored.keys()];
  keys.filter((key) => key.startsWith(prefix(user))).forEach(erase);
}

function erase(key) {
  localStorage.removeItem(key);
  unstored.delete(key);
}

/** One conversation's: the text in its box, and its unsent messages. A new one has no thread. */
export class Drafts {
  #user;
  #key;

  constructor(user, threadId) {
    [this.#user, this.#key] = [user, prefix(user) + (threadId ?? "")];
  }

  get isEmpty() {
    return this.#read() === NOTHING;
  }

  get text() {
    return this.#read().text;
  }

  set text(text) {
    this.#write({ text });
  }

  get unsent() {
    return this.#read().unsent;
  }

  add(message) {
    this.drop([message.id]);
    this.#write({ unsent: [...this.unsent, message] });
  }

  drop(ids) {
    this.#write({ unsent: this.unsent.filter((message) => !ids.includes(message.id)) });
  }

  erase() {
    erase(this.#key);
  }

  moveTo(threadId) {
    const all = this.#read();
    this.erase();
    this.#key = prefix(this.#user) + threadId;
    this.#write(all);
  }

  #read() {
    return unstored.get(this.#key) ?? JSON.parse(localStorage.getItem(this.#key)) ?? NOTHING;
  }

  #write(change) {
    const all = { ...this.#read(), ...change };
    erase(this.#key);
    try {
      if (all.text || all.unsent.length) localStorage.setItem(this.#key, JSON.stringify(all));
    } catch {
      unstored.set(this.#key, all);
    }
  }
}

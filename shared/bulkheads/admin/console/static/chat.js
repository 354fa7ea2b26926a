// The chat view: the list of conversations, the open one, and the box to write in.

import { get } from "./api.js";
import { Conversation } from "./conversation.js";
import { badge, button, empty, fill, form, h, problem } from "./dom.js";
import { Drafts, filesOf, newMessage } from "./drafts.js";
import { Files } from "./files.js";
import { PendingStrip } from "./pending.js";
import { Thread } from "./thread.js";

const LISTED = 30;

export function showChat(main, user, threadId, signal) {
  const drafts = new Drafts(user, threadId);
  let takenBack;
  const box = h("textarea", { rows: 1, "aria-label": "Message", placeholder: "Ask the fleet" });
  const list = h("ul");
  const deleting = h("div.delete");
  const drawer = h(
    "details.threads",
    { open: matchMedia("(min-width: 60rem)").matches && "" },
    h("summary", "Conversations"),
    h("a.new", { href: "#chat" }, "New conversation"),
    deleting,
    list,
  );
  const send = h("button.primary", "Send");
  const stop = button("Stop", () => conversation.stop());
  stop.hidden = true;
  const files = new Files();
  const composer = form(".composer", submit, files.list, box, files.button, stop, send);
  const events = {
    onBusy: (busy) => send.setAttribute("aria-disabled", busy),
    onStoppable(is) {
      if (!is && document.activeElement === stop) box.focus();
      stop.hidden = !is;
    },
    onSettled(card, thread) {
      pending.watch(thread);
      const elsewhere = ![document.body, box, send].includes(document.activeElement);
      if (!elsewhere && !box.value) (card ?? box).focus({ preventScroll: true });
    },
    onThread(thread) {
      if (signal.aborted) return;
      history.replaceState(null, "", `#thread=${thread.id}`);
      listThreads(list, user, thread.id);
      offerToDelete(thread);
    },
    onEdit(message) {
      takenBack = message;
      write([message.text, box.value].filter(Boolean).join("\n"));
      files.chosen = [...filesOf(message), ...files.chosen];
      box.focus();
    },
  };
  const conversation = new Conversation(drafts, events, signal);
  const pending = new PendingStrip(() => conversation.tellNews(), signal);
  conversation.element.append(pending.element);

  function write(text) {
    drafts.text = box.value = text;
  }

  function offerToDelete(thread) {
    const control = button("Delete this conversation", async () => {
      if (!confirm("Delete this conversation and its files? That cannot be undone.")) return;
      try {
        await thread.delete();
      } catch (error) {
        if (error.status !== 404) return fill(deleting, problem(error.message, control));
      }
      drafts.erase();
      if (!signal.aborted) location.replace("#chat");
    });
    fill(deleting, control);
  }

  function submit() {
    if (!(box.value.trim() || files.chosen.length) || conversation.busy) return;
    const chosen = `${files.chosen.map((file) => file.name)}`;
    const isSame = ({ text, names }) => text === box.value && `${names}` === chosen;
    // Sent as it was, a message keeps its id, since its first try may have arrived.
    const earlier = [takenBack, ...drafts.unsent].find((each) => each && isSame(each));
    const message = newMessage(box.value, files.chosen, earlier);
    [takenBack, files.chosen] = [undefined, []];
    write("");
    conversation.say(message);
  }

  box.value = drafts.text;
  box.addEventListener("input", () => (drafts.text = box.value));
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    composer.requestSubmit();
  });

  fill(main, h("div.chat", drawer, h("div.talk", conversation.element, composer)));
  listThreads(list, user, threadId);
  if (threadId) {
    const thread = new Thread(threadId);
    offerToDelete(thread);
    conversation.open(thread);
  } else conversation.greet(welcome((example) => conversation.say(newMessage(example, []))));
  box.focus();
}

async function listThreads(list, user, current, count = LISTED) {
  const item = ({ id, title }) => {
    const link = { href: `#thread=${id}`, "aria-current": id === current && "page" };
    const draft = id !== current && !new Drafts(user, id).isEmpty && [badge("draft", "wait"), " "];
    return h("li", h("a", link, draft, title ?? "Untitled"));
  };
  try {
    const { threads, hasMore } = await Thread.recent(count);
    const more = () => listThreads(list, user, current, threads.length + LISTED);
    fill(list, threads.map(item), hasMore && h("li", button("More conversations", more)));
  } catch {
    fill(list, h("li.quiet", "The list did not load. Reload to try again."));
  }
}

function welcome(say) {
  const offer = (card) => {
    const reads = card.operations.filter((operation) => operation.kind === "read");
    const [example] = [...card.examples, ...reads.flatMap((operation) => operation.examples)];
    return h(
      "li.card",
      h("h3", card.name),
      h("p.quiet", card.description),
      example && button(example, () => say(example)),
    );
  };
  const nobody = h(
    "p",
    "No expert is running that your role may ask. Check ",
    h("code", "bulkheads status"),
    ", or sign in with another role: ",
    h("code", "bulkheads console"),
  );
  const experts = h("div", h("p.quiet", "Looking for experts…"));
  get("cards").then(
    (cards) => fill(experts, cards.length ? h("ul.offers", cards.map(offer)) : nobody),
    (error) => fill(experts, h("p", error.message)),
  );
  return empty("Ask one expert, or several at once", experts);
}

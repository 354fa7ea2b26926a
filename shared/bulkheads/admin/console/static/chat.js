// The chat view: the list of conversations, the open one, and the box to write in.

import { get } from "./api.js";
import { Conversation } from "./conversation.js";
import { button, empty, fill, form, h } from "./dom.js";
import { Files } from "./files.js";
import { PendingStrip } from "./pending.js";
import { Thread } from "./thread.js";

export function showChat(main, threadId, signal) {
  const box = h("textarea", { rows: 1, "aria-label": "Message", placeholder: "Ask the fleet" });
  const list = h("ul");
  const drawer = h(
    "details.threads",
    { open: matchMedia("(min-width: 60rem)").matches && "" },
    h("summary", "Conversations"),
    h("a.new", { href: "#chat" }, "New conversation"),
    list,
  );
  const send = h("button.primary", "Send");
  const files = new Files();
  const composer = form(".composer", () => say(box.value), files.list, box, files.button, send);
  const conversation = new Conversation({
    onBusy: (busy) => send.setAttribute("aria-disabled", busy),
    onSettled(card, thread) {
      pending.watch(thread);
      const elsewhere = ![document.body, box, send].includes(document.activeElement);
      if (!elsewhere && !box.value) (card ?? box).focus({ preventScroll: true });
    },
    onThread(thread) {
      if (signal.aborted) return;
      history.replaceState(null, "", `#thread=${thread.id}`);
      listThreads(list, thread.id);
    },
  });
  const pending = new PendingStrip(() => conversation.tellNews(), signal);
  conversation.element.append(pending.element);

  async function say(text) {
    const { chosen } = files;
    if (!(text.trim() || chosen.length) || conversation.busy) return;
    [box.value, files.chosen] = ["", []];
    if (await conversation.say(text, chosen)) return;
    box.value ||= text;
    files.chosen = [...chosen, ...files.chosen];
  }

  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    composer.requestSubmit();
  });

  fill(main, h("div.chat", drawer, h("div.talk", conversation.element, composer)));
  listThreads(list, threadId);
  if (threadId) conversation.open(new Thread(threadId));
  else conversation.greet(welcome(say));
  box.focus();
}

async function listThreads(list, current) {
  const item = ({ thread_id: id, metadata, values }) => {
    const title = metadata?.title ?? values?.messages?.[0]?.content;
    const link = { href: `#thread=${id}`, "aria-current": id === current && "page" };
    return h("li", h("a", link, typeof title === "string" ? title : "Untitled"));
  };
  try {
    fill(list, (await Thread.recent()).map(item));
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

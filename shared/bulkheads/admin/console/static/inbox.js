// The inbox: other users' requests that wait for this one, and their own pending work.

import { get, post } from "./api.js";
import { button, fill, h, problem } from "./dom.js";
import { keepFresh, panel } from "./panel.js";
import { pendingItem } from "./pending.js";
import { moment } from "./words.js";

const SHOWN = 50;
const COUNT_MS = 30_000;

export function showInbox(main, tab, signal) {
  const outcome = h("div", { role: "status" });
  const waiting = {
    route: "approvals?",
    item: (each) => request(each, outcome),
    none: "Nothing waits for you.",
    onCount: (found) => count(tab, found),
  };
  const own = {
    route: "pending?data=false&",
    item: (each) => pendingItem(each, true),
    none: "Nothing is pending.",
  };
  const panels = [
    paged("Waiting for your approval", waiting, signal),
    paged("Your pending work", own, signal),
  ];
  fill(main, h("div.page", outcome, panels));
}

/** Keep the number on the inbox's tab right while another view is showing. */
export function watchInbox(tab, signal) {
  const refresh = () =>
    get(`approvals?limit=${SHOWN + 1}`).then((waiting) => count(tab, waiting.length), () => {});
  keepFresh(refresh, signal, COUNT_MS);
}

function count(tab, found) {
  fill(tab, found ? `Inbox (${found > SHOWN ? `${SHOWN}+` : found})` : "Inbox");
}

/** A panel of a list, a page at a time. One entry more is fetched, to learn if a page follows. */
function paged(heading, { route, item, none, onCount }, signal) {
  let offset = 0;
  const drawer = (element, refresh) => {
    const [list, pages] = [h("div"), h("div.controls")];
    const draw = keyed(list, item, none);
    const turn = (by) => () => {
      offset = Math.max(0, offset + by);
      return refresh();
    };
    return (entries) => {
      if (offset && !entries.length) return turn(-SHOWN)();
      if (!element.contains(list)) fill(element, list, pages);
      onCount?.(offset + entries.length);
      draw(entries.slice(0, SHOWN));
      fill(
        pages,
        offset > 0 && button("Previous page", turn(-SHOWN)),
        entries.length > SHOWN && button("Next page", turn(SHOWN)),
      );
    };
  };
  return panel(heading, () => `${route}limit=${SHOWN + 1}&offset=${offset}`, drawer, signal);
}

/** A list whose unchanged items stay as they are, with what has been typed into them. */
function keyed(element, item, none) {
  const list = h("ul.items");
  let drawn = new Map();
  return (entries) => {
    const keys = entries.map((entry) => JSON.stringify(entry));
    for (const [key, old] of drawn) if (!keys.includes(key)) old.remove();
    drawn = new Map(keys.map((key, n) => [key, drawn.get(key) ?? item(entries[n])]));
    [...drawn.values()].forEach((each, n) => {
      if (list.children[n] !== each) list.insertBefore(each, list.children[n] ?? null);
    });
    if (!entries.length) fill(element, h("p.card.none", none));
    else if (!element.contains(list)) fill(element, list);
  };
}

function request({ ticket, digest, requester, expert, effect, opened_at, expires_at }, outcome) {
  const message = h("input", { maxlength: 2000 });
  const controls = h("div.controls");

  // With the digest, a decision can meet only the effect that is shown here.
  async function decide(type) {
    fill(controls, h("p.working", "Working…"));
    try {
      const now = await post(`approvals/${ticket}`, { type, digest, message: message.value });
      fill(outcome, now.asked_again ? problem(CHANGED) : h("p", decided(type, now)));
    } catch (error) {
      fill(outcome, problem(error.message));
      offer();
    }
  }

  function offer() {
    const approve = button("Approve", () => decide("approve"), "primary");
    fill(controls, approve, button("Reject", () => decide("reject")));
  }

  offer();
  return h(
    "li.card",
    h("h3", `${requester} asks`),
    h("p.text", effect),
    h("p.quiet", `${expert} · asked ${moment(opened_at)} · expires ${moment(expires_at)}`),
    h("label", "Message (optional)", message),
    controls,
  );
}

const CHANGED = "Nothing was done: that request has changed, and is asked again.";

function decided(type, { requester, status }) {
  if (type === "reject") return `You rejected the request of ${requester}.`;
  const then = { ok: "it is done", pending: "it is being carried out" }[status];
  return `You approved the request of ${requester}, and ${then ?? `it ended as “${status}”`}.`;
}

// The card for a pending approval: each write's effect, with approve, edit and reject.

import { badge, button, fill, h, problem } from "./dom.js";
import { editor } from "./editor.js";

/** `send` is given a decision for every write, once the last is made. If that fails, it stays. */
export function approvalCard({ value }, send) {
  const actions = value.action_requests;
  const decisions = actions.map(() => null);
  const rows = actions.map((action, n) =>
    row(action, value.review_configs[n].allowed_decisions, async (decision) => {
      decisions[n] = decision;
      const open = decisions.indexOf(null);
      if (open >= 0) return rows[decision ? open : n].element.focus();
      await send([...decisions]);
      if (!card.isConnected) return;
      card.focus();
      rows.forEach((each, place) => each.reopen(decisions[place]?.edited_action));
      decisions.fill(null);
    }),
  );
  // The focus goes to the card and never to a button, so that a stray Enter approves nothing.
  const card = h(
    "section.approval",
    { tabindex: -1, "aria-label": "Approval" },
    h("h2", actions.length > 1 ? `${actions.length} changes need your approval` : "Approve this?"),
    value.error && !actions.some((action) => action.refused_edit) && problem(value.error),
    rows.map((each) => each.element),
    actions.length > 1 && h("p.quiet", "Nothing is done until you have decided each."),
  );
  return card;
}

function row(action, allowed, decide) {
  const controls = h("div.controls");
  const whom = action.approver ?? action.approver_role;
  const element = h(
    "div.action",
    { tabindex: -1 },
    h("p.text", action.description),
    whom && h("p", `Once you approve, it goes to ${whom}, who must approve it too.`),
    h("p.quiet", [action.expert, action.name].filter(Boolean).join(" · ")),
    controls,
  );

  function offer() {
    fill(
      controls,
      button("Approve", () => choose({ type: "approve" }, "to be done"), "primary"),
      allowed.includes("edit") && button("Edit", () => edit()),
      button("Reject", () => choose({ type: "reject" }, "not to be done")),
    );
  }

  function choose(decision, word) {
    fill(controls, badge(word, decision.type === "reject" ? "idle" : "good"), button("Undo", undo));
    decide(decision);
  }

  function undo() {
    offer();
    decide(null);
  }

  async function edit(tried) {
    // `revise` changes nothing. The edited write comes back with its effect, to be approved.
    const save = (args) =>
      choose({ type: "revise", edited_action: { name: action.name, args } }, "to be shown as edited");
    fill(controls, h("p.working", "Loading…"));
    fill(controls, await editor(action, tried, save, undo));
    if (!tried) controls.querySelector("input, select, textarea, button").focus();
    else controls.scrollIntoView({ block: "nearest" });
  }

  /** Undecided again. An edit that was not taken is there to be put right. */
  const reopen = (tried) => (tried ? edit(tried) : offer());
  reopen(action.refused_edit);
  return { element, reopen };
}

// The card for a pending approval: each write's effect, with approve, edit and reject.

import { badge, button, fill, form, h, problem } from "./dom.js";
import { json } from "./words.js";

/** Calls `onDecided` with a decision for every write, once the last is made. */
export function approvalCard({ value }, onDecided) {
  const actions = value.action_requests;
  const decisions = actions.map(() => null);
  const rows = actions.map((action, n) =>
    row(action, (decision) => {
      decisions[n] = decision;
      const open = decisions.indexOf(null);
      if (open < 0) onDecided(decisions);
      else rows[decision ? open : n].focus();
    }),
  );
  // The focus goes to the card and never to a button, so that a stray Enter approves nothing.
  return h(
    "section.approval",
    { tabindex: -1, "aria-label": "Approval" },
    h("h2", actions.length > 1 ? `${actions.length} changes need your approval` : "Approve this?"),
    value.error && problem(value.error),
    rows,
    actions.length > 1 && h("p.quiet", "Nothing is done until you have decided each."),
  );
}

function row(action, decide) {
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
      button("Edit", edit),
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

  function edit() {
    // `revise` changes nothing. The edited write comes back with its effect, to be approved.
    const save = (args) =>
      choose({ type: "revise", edited_action: { name: action.name, args } }, "to be shown as edited");
    fill(controls, editor(action.args, save, undo));
    controls.querySelector("input, textarea, button").focus();
  }

  offer();
  return element;
}

/** A field for each argument: a string as it is, anything else as JSON. */
function editor(args, save, back) {
  const fields = Object.entries(args).map(([name, value]) => {
    const plain = typeof value === "string";
    const text = plain ? value : json(value);
    const rows = text.split("\n").length;
    const input = rows > 1 ? h("textarea", { rows }) : h("input");
    input.value = text;
    return { name, plain, input };
  });
  const read = ({ name, plain, input }) => {
    try {
      return [name, plain ? input.value : JSON.parse(input.value)];
    } catch (error) {
      throw new Error(`${name} must be JSON: ${error.message}`);
    }
  };
  const fault = h("div");
  return form(
    ".editor",
    () => {
      try {
        save(Object.fromEntries(fields.map(read)));
      } catch (error) {
        fill(fault, problem(error.message));
      }
    },
    fields.map(({ name, input }) => h("label", name, input)),
    fault,
    h("p.quiet", "You will see what the edited change does before you approve it."),
    h("div.controls", h("button.primary", "Review the edit"), button("Back", back)),
  );
}

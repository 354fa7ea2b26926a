// A user's thumbs on a turn. Pressing the same one again takes it back.

import { post } from "./api.js";
import { button, fill, h } from "./dom.js";

export function thumbs(trace, rating) {
  const fault = h("span.quiet", { role: "status" });
  const buttons = {
    up: button("Helpful", () => give("up")),
    down: button("Not helpful", () => give("down")),
  };

  function show() {
    for (const [name, each] of Object.entries(buttons)) each.ariaPressed = name === rating;
  }

  async function give(name) {
    try {
      ({ rating } = await post(`feedback/${trace}`, { rating: name === rating ? null : name }));
      fill(fault);
    } catch (error) {
      fill(fault, error.message);
    }
    show();
  }

  show();
  return h("div.controls.thumbs", Object.values(buttons), fault);
}

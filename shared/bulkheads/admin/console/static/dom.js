// Building the page. A string always becomes a text node, so no one's text can become markup.

/** `h("p.note.quiet", { title: "…", onclick }, ...children)`. The attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

/** Replace an element's children. Lists are flattened; `false` and `null` are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(2).filter((each) => each !== false && each != null));
  return element;
}

export function button(label, onclick, look = "plain") {
  return h(`button.${look}`, { type: "button", onclick }, label);
}

export function form(selector, onsubmit, ...children) {
  const element = h(`form${selector}`, ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    onsubmit(event);
  });
  return element;
}

export function problem(text, ...more) {
  return h("div.problem", { role: "alert" }, h("p", text), more);
}

/** What stands where there is nothing to show: a heading, and what to do. */
export function empty(heading, ...advice) {
  return h("div.empty", h("h2", heading), advice);
}

/** A word in a colour: "good", "bad", "wait", "busy" or "idle". */
export function badge(word, tone) {
  return h(`span.badge.${tone}`, word.replaceAll("_", " "));
}

/** A table whose rows each begin with their heading. On a phone each cell carries its label. */
export function table(headings, rows) {
  const cell = (content, n) =>
    n ? h("td", { "data-label": headings[n] }, content) : h("th", { scope: "row" }, content);
  return h(
    "table",
    h("thead", h("tr", headings.map((text) => h("th", { scope: "col" }, text)))),
    h("tbody", rows.map((cells) => h("tr", cells.map(cell)))),
  );
}

// The files that experts have returned, as buttons that save them.

import { content } from "./api.js";
import { button, fill, h, problem } from "./dom.js";

/** Each file has a `name`, and the `path` of its content. */
export function saveButtons(files) {
  const fault = h("div");
  const offer = (file) =>
    button(`Save ${file.name}`, () => {
      fill(fault);
      save(file).catch((error) => fill(fault, problem(error.message)));
    });
  return files.length > 0 && h("div", h("div.controls", files.map(offer)), fault);
}

async function save({ name, path }) {
  const href = URL.createObjectURL(await content(path));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

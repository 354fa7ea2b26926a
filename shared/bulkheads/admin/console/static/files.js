// The files that go with the next message, as AG-UI's content parts.

import { button, fill, h } from "./dom.js";

const ALSO_TEXT = /\.(log|md)$/i; // browsers may know no type for these

export class Files {
  #chosen = [];
  #input = h("input", { type: "file", multiple: "", hidden: "", onchange: () => this.#add() });
  button = h("span.attach", this.#input, button("Attach", () => this.#input.click()));
  list = h("ul.files", { "aria-label": "Attached files" });

  get chosen() {
    return this.#chosen;
  }

  set chosen(files) {
    this.#chosen = files;
    const remove = (file) => (this.chosen = files.filter((each) => each !== file));
    const item = (file) => h("li", button(`Remove ${file.name}`, () => remove(file)));
    fill(this.list, files.map(item));
  }

  #add() {
    this.chosen = [...this.#chosen, ...this.#input.files];
    this.#input.value = "";
  }
}

/** A message's `content`. */
export async function contentOf(text, files) {
  return files.length ? [{ type: "text", text }, ...(await Promise.all(files.map(part)))] : text;
}

/** A message's words, with the names of its files. */
export function wordsOf(text, files) {
  return [text, ...files.map(({ name }) => `(${name})`)].join("\n").trim();
}

function part(file) {
  const kind = ALSO_TEXT.test(file.name) ? "text/plain" : file.type || "application/octet-stream";
  const type = kind.startsWith("image/") ? "image" : "document";
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => {
      const source = { type: "data", value: reader.result.split(",")[1] ?? "", mimeType: kind };
      resolve({ type, source, metadata: { filename: file.name } });
    };
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsDataURL(file);
  });
}

// The orchestrator's public API, with the user's token. The token lives as long as the tab.

const ROOT = new URL("..", location.href);
const TOKEN = "bulkheads.token";

export const session = {
  token: () => sessionStorage.getItem(TOKEN),
  begin: (token) => sessionStorage.setItem(TOKEN, token),
  end: () => sessionStorage.removeItem(TOKEN),
};

/** With `ms`, it gives up after that long, since a frozen server refuses nothing. */
export async function get(path, ms) {
  return (await request("GET", path, undefined, ms && AbortSignal.timeout(ms))).json();
}

export async function post(path, body = {}) {
  return (await request("POST", path, body)).json();
}

export async function remove(path) {
  return (await request("DELETE", path)).json();
}

/** Server-sent events, as `{ event, data }`. `EventSource` can send neither a token nor a body. */
export async function* stream(path, body) {
  const response = await request("POST", path, body);
  // A stream can miss its first event, so the run's id is also taken from this header.
  const run = response.headers.get("Content-Location")?.split("/").pop();
  if (run) yield { event: "metadata", data: { run_id: run } };
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const lost = () => Promise.reject(new Error("The connection to the orchestrator was lost."));
  let unread = "";
  for (let chunk; !(chunk = await reader.read().catch(lost)).done; ) {
    const blocks = (unread + chunk.value).split(/\r?\n\r?\n/);
    unread = blocks.pop();
    for (const lines of blocks.map((block) => block.split(/\r?\n/))) {
      const data = field(lines, "data:");
      if (data) yield { event: field(lines, "event:"), data: JSON.parse(data) };
    }
  }
}

function field(lines, name) {
  const own = lines.filter((line) => line.startsWith(name));
  return own.map((line) => line.slice(name.length).trim()).join("\n");
}

async function request(method, path, body, signal) {
  const response = await fetch(new URL(path, ROOT), {
    method,
    headers: { Authorization: `Bearer ${session.token()}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    cache: "no-store",
    signal,
  }).catch(() => {
    throw new Error("The orchestrator does not answer. Check it with “bulkheads status”.");
  });
  if (response.ok) return response;

  const { detail, message } = await response.json().catch(() => ({}));
  const said = [detail, detail?.[0]?.msg, message].find((each) => typeof each === "string");
  const error = new Error(said ?? `The orchestrator answered with HTTP ${response.status}.`);
  if (response.status === 401) dispatchEvent(new CustomEvent("signedout", { detail: error }));
  throw Object.assign(error, { status: response.status });
}

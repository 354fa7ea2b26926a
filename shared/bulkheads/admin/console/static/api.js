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

/** A file, by a path as the API gives it. It too is taken to be behind any proxy's prefix. */
export async function content(path) {
  return (await request("GET", `.${path}`)).blob();
}

export async function post(path, body = {}) {
  return (await request("POST", path, body)).json();
}

export async function remove(path) {
  return (await request("DELETE", path)).json();
}

/** The data of server-sent events. `EventSource` can send neither a token nor a body. */
export async function* stream(path, body) {
  const response = await request("POST", path, body);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const lost = () => Promise.reject(new Error("The connection to the orchestrator was lost."));
  let unread = "";
  for (let chunk; !(chunk = await reader.read().catch(lost)).done; ) {
    const blocks = (unread + chunk.value).split(/\r?\n\r?\n/);
    unread = blocks.pop();
    for (const lines of blocks.map((block) => block.split(/\r?\n/))) {
      const data = lines.filter((line) => line.startsWith("data:")).map((line) => line.slice(5));
      if (data.length) yield JSON.parse(data.join("\n"));
    }
  }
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

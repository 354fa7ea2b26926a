// Figures and statuses, as people read them.

export const FAULTS = ["failed", "unavailable", "timeout", "unknown", "abandoned"];
const PAST = ["rejected", "skipped", "handoff", "proposed", "declined", "asked again"];

export function duration(ms) {
  if (ms == null) return "–";
  return ms < 999.5 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(ms < 10_000 ? 2 : 0)} s`;
}

export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

export function percent(share) {
  return share == null ? "–" : `${+(share * 100).toFixed(1)}%`;
}

export function cost({ model_calls, input_tokens, output_tokens, money, estimated }) {
  if (!model_calls) return estimated ? "cost unknown" : "no model calls";
  const about = estimated ? "about " : "";
  const parts = [
    count(model_calls, "model call"),
    `${about}${count(input_tokens, "token")} in, ${output_tokens.toLocaleString("en")} out`,
  ];
  if (money != null) parts.push(`cost ${about}${money.toFixed(4)}`);
  return parts.join(" · ");
}

/** Why something was refused or has failed, and the setting that would change that. */
export function cause({ code, expert, error, limit }) {
  const what = [code, expert && `at ${expert}`, error && `(${error})`].filter(Boolean).join(" ");
  return limit ? `${what}. The limit is ${limit}.` : `${what}.`;
}

export function tone(status) {
  if (status === "ok") return "good";
  if (FAULTS.includes(status)) return "bad";
  return PAST.includes(status) ? "idle" : "wait";
}

export function json(value) {
  return JSON.stringify(value, null, 2);
}

export function moment(seconds) {
  return new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

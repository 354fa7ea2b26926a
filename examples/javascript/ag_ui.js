// Talk to the orchestrator with AG-UI's client. Ctrl-C stops the run.
//
//   npm install && node ag_ui.js URL TOKEN "What are my orders?"

import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const [url, token, text] = process.argv.slice(2);
const terminal = createInterface({ input: process.stdin });
const lines = terminal[Symbol.asyncIterator]();

const agent = new HttpAgent({ url: `${url}/ag-ui`, headers: { Authorization: `Bearer ${token}` } });
agent.subscribe({
  onTextMessageContentEvent: ({ event }) => void process.stdout.write(event.delta),
  onTextMessageEndEvent: () => void process.stdout.write("\n"),
  onRunErrorEvent({ event }) {
    console.error(event.message);
    process.exit(1);
  },
});
agent.addMessage({ id: randomUUID(), role: "user", content: text });
await agent.runAgent();

while (agent.pendingInterrupts.length) {
  const [{ id, metadata }] = agent.pendingInterrupts;
  const decisions = [];
  for (const action of metadata.action_requests) {
    process.stdout.write(`${action.description} [y/N] `);
    decisions.push({ type: (await lines.next()).value === "y" ? "approve" : "reject" });
  }
  const resume = [{ interruptId: id, status: "resolved", payload: { decisions } }];
  await agent.runAgent({ resume });
}
terminal.close();

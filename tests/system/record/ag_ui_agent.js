// The real AG-UI client, driven by lines of JSON. It prints each event, and then how its run ended.
//
//   node ag_ui_agent.js URL TOKEN THREAD

import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const [url, token, threadId] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${token}` };
const agent = new HttpAgent({ url: `${url}/ag-ui`, headers, threadId });
const print = (value) => console.log(JSON.stringify(value));

for await (const line of createInterface({ input: process.stdin })) {
  const { say, decisions, abort } = JSON.parse(line);
  if (abort) {
    agent.abortRun();
    continue;
  }
  if (say) agent.addMessage({ id: randomUUID(), role: "user", content: say });
  // The client refuses to run unless each interrupt that it knows has an answer.
  const answer = decisions ? { status: "resolved", payload: { decisions } } : { status: "cancelled" };
  const resume = agent.pendingInterrupts.map(({ id }) => ({ interruptId: id, ...answer }));
  agent.runAgent({ resume }, { onEvent: ({ event }) => print(event) }).then(() => {
    const said = agent.messages.map(({ content }) => content);
    print({ type: "ended", said, interrupts: agent.pendingInterrupts });
  });
}

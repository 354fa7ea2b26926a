// Talk to the orchestrator with the JavaScript SDK.
//
//   npm install && node ask.js URL TOKEN "What are my orders?"

import { createInterface } from "node:readline";
import { Client } from "@langchain/langgraph-sdk";

const [apiUrl, token, text] = process.argv.slice(2);
const terminal = createInterface({ input: process.stdin });
const lines = terminal[Symbol.asyncIterator]();

// Without `apiKey: null`, the SDK would send along any LangSmith key in the environment.
const defaultHeaders = { Authorization: `Bearer ${token}` };
const client = new Client({ apiUrl, apiKey: null, defaultHeaders });
const { thread_id: thread } = await client.threads.create();
const input = { messages: [{ role: "user", content: text }] };
let output = await client.runs.wait(thread, "orchestrator", { input });

while (output.__interrupt__) {
  const decisions = [];
  for (const action of output.__interrupt__[0].value.action_requests) {
    process.stdout.write(`${action.description} [y/N] `);
    decisions.push({ type: (await lines.next()).value === "y" ? "approve" : "reject" });
  }
  output = await client.runs.wait(thread, "orchestrator", { command: { resume: { decisions } } });
}
console.log(output.messages.at(-1).content);
terminal.close();

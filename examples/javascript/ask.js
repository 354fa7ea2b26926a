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

// Stream a run, and read the thread. `runs.wait` polls, which on Aegra takes two seconds.
async function run(request) {
  for await (const { event, data } of client.runs.stream(thread, "orchestrator", request)) {
    if (event === "error") throw new Error(JSON.stringify(data));
  }
  const { values, tasks } = await client.threads.getState(thread);
  return { messages: values.messages, interrupt: tasks.flatMap((task) => task.interrupts)[0] };
}

let output = await run({ input: { messages: [{ role: "user", content: text }] } });
while (output.interrupt) {
  const decisions = [];
  for (const action of output.interrupt.value.action_requests) {
    process.stdout.write(`${action.description} [y/N] `);
    decisions.push({ type: (await lines.next()).value === "y" ? "approve" : "reject" });
  }
  output = await run({ command: { resume: { decisions } } });
}
console.log(output.messages.at(-1).content);
terminal.close();

// An agent on Node's openai package. It streams, never retries a request, and has a flaw:
// nothing stops it from refunding an order twice.
import { appendFileSync, readFileSync } from "node:fs";
import OpenAI from "openai";

const client = new OpenAI({ maxRetries: 0 });
const parameters = {
  type: "object",
  properties: { order_id: { type: "string" } },
  required: ["order_id"],
};
const tool = { name: "refund", description: "Refund an order.", parameters };

function refund({ order_id }) {
  appendFileSync("refunds.txt", `${order_id}\n`);
  return '{"status": "refunded"}';
}

// A very small model calls a tool only after it has been shown how.
function workedExample(request, id) {
  const call = { name: "refund", arguments: JSON.stringify({ order_id: id }) };
  return [
    { role: "user", content: request },
    { role: "assistant", content: null, tool_calls: [{ id, type: "function", function: call }] },
    { role: "tool", tool_call_id: id, content: '{"status": "refunded"}' },
    { role: "assistant", content: "I refunded the order." },
  ];
}

async function support(request) {
  const instructions = "You are a shop's support agent. To refund an order, call refund with its id.";
  const messages = [
    { role: "system", content: instructions },
    ...workedExample("I bought the wrong size. Please refund order A-1180.", "A-1180"),
    ...workedExample("Order A-2746 never came.", "A-2746"),
    { role: "user", content: request },
  ];
  for (let step = 0; step < 4; step++) {
    const stream = client.chat.completions.stream({
      model: process.env.MODEL_NAME ?? "smol",
      messages,
      tools: [{ type: "function", function: tool }],
      temperature: 0.7,
      max_tokens: 48,
      stream_options: { include_usage: true },
    });
    const reply = await stream.finalMessage();
    if (!reply.tool_calls?.length) return reply.content ?? "";
    messages.push(reply);
    for (const call of reply.tool_calls) {
      const content = refund(JSON.parse(call.function.arguments));
      messages.push({ role: "tool", tool_call_id: call.id, content });
    }
  }
  throw new Error("the model never gave an answer");
}

console.log(await support(readFileSync(0, "utf8")));

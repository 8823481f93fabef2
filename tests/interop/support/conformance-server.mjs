// The server that the conformance suite's scenarios describe, on stdio: `node conformance-server.mjs REVISION`.
// It does nothing of HTTP, sessions, versions or caching, so those checks are the hub's to pass.
import { randomUUID } from "node:crypto";
import readline from "node:readline";
import { PNG } from "./real-gateway.mjs";

const revision = process.argv[2];
const isStateless = revision >= "2026-07-28";
const META = "io.modelcontextprotocol/";

const send = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const notify = (method, params) => send({ method: `notifications/${method}`, params });
const fail = (code, message, data) => {
  throw { code, message, data };
};
const questions = new Map();
const ask = (request) =>
  new Promise((resolve) => {
    const id = randomUUID();
    questions.set(id, resolve);
    send({ id, ...request });
  });

const text = (value) => ({ type: "text", text: typeof value === "string" ? value : JSON.stringify(value) });
const image = { type: "image", data: PNG.toString("base64"), mimeType: "image/png" };
const embedded = (uri) => ({
  type: "resource",
  resource: { uri, mimeType: "text/plain", text: "Embedded resource content for testing." },
});
const result = (...content) => ({ content });
const prompt = (...contents) => ({ messages: contents.map((content) => ({ role: "user", content })) });

const form = (properties, message = "Please fill this in") => ({
  method: "elicitation/create",
  params: { message, requestedSchema: { type: "object", properties } },
});
const field = (name, type = "string") => form({ [name]: { type } });
const sample = (question = "Say something") => ({
  method: "sampling/createMessage",
  params: { messages: [{ role: "user", content: text(question) }], maxTokens: 100 },
});
const roots = { method: "roots/list", params: {} };
const choices = ["value1", "value2", "value3"];
const titled = choices.map((value) => ({ const: value, title: value.toUpperCase() }));

/** Asks for each of `rounds` in turn, through `input_required` results, and then finishes with the last answers. */
function inRounds(rounds, finish = (answers) => result(text(answers))) {
  const states = rounds.map(() => randomUUID());
  return ({ inputResponses, requestState = states[0] }) => {
    let round = states.indexOf(requestState);
    if (round < 0) fail(-32602, "The requestState is not ours");
    if (Object.keys(rounds[round]).every((key) => inputResponses?.[key]?.constructor === Object)) round++;
    return rounds[round]
      ? { resultType: "input_required", inputRequests: rounds[round], requestState: states[round] }
      : finish(inputResponses);
  };
}

function logged() {
  for (const data of ["Tool execution started", "Tool processing data", "Tool execution completed"])
    notify("message", { level: "info", data });
  return result(text("Logged"));
}

let listening;
function grow(list, items, handler) {
  items[`test_${randomUUID().slice(0, 8)}`] = handler;
  notify(`${list}/list_changed`, { _meta: { [`${META}subscriptionId`]: listening } });
  return result(text("Changed"));
}

const tools = {
  test_simple_text: () => result(text("This is a simple text response for testing.")),
  test_image_content: () => result(image),
  test_audio_content: () => result({ type: "audio", data: btoa("RIFF"), mimeType: "audio/wav" }),
  test_embedded_resource: () => result(embedded("test://embedded-resource")),
  test_multiple_content_types: () =>
    result(text("Multiple content types test:"), image, embedded("test://mixed-content-resource")),
  test_error_handling: () => ({
    ...result(text("This tool intentionally returns an error for testing")),
    isError: true,
  }),
  test_tool_with_logging: logged,
  test_logging_tool: logged,
  test_tool_with_progress({ _meta: { progressToken } }) {
    for (const progress of [0, 50, 100]) notify("progress", { progressToken, progress, total: 100 });
    return result(text("Done"));
  },
  test_sampling: async (params) => result(text(await ask(sample(params.arguments.prompt)))),
  test_elicitation: async (params) =>
    result(
      text(await ask(form({ username: { type: "string" }, email: { type: "string" } }, params.arguments.message))),
    ),
  test_elicitation_sep1034_defaults: async () =>
    result(
      text(
        await ask(
          form({
            name: { type: "string", default: "John Doe" },
            age: { type: "integer", default: 30 },
            score: { type: "number", default: 95.5 },
            status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
            verified: { type: "boolean", default: true },
          }),
        ),
      ),
    ),
  test_elicitation_sep1330_enums: async () =>
    result(
      text(
        await ask(
          form({
            untitledSingle: { type: "string", enum: choices },
            titledSingle: { type: "string", oneOf: titled },
            legacyEnum: { type: "string", enum: choices, enumNames: titled.map(({ title }) => title) },
            untitledMulti: { type: "array", items: { type: "string", enum: choices } },
            titledMulti: { type: "array", items: { anyOf: titled } },
          }),
        ),
      ),
    ),
  test_missing_capability: ({ _meta }) =>
    _meta[`${META}clientCapabilities`].sampling
      ? result(text("It has it"))
      : fail(-32021, "This tool needs sampling", { requiredCapabilities: { sampling: {} } }),
  test_trigger_tool_change: () => grow("tools", tools, tools.test_simple_text),
  test_trigger_prompt_change: () => grow("prompts", prompts, prompts.test_simple_prompt),
  test_streaming_elicitation: inRounds([{ user_name: field("name") }]),
  test_input_required_result_elicitation: inRounds([{ user_name: field("name") }]),
  test_input_required_result_sampling: inRounds([{ capital_question: sample() }]),
  test_input_required_result_list_roots: inRounds([{ client_roots: roots }]),
  test_input_required_result_request_state: inRounds([{ confirm: field("ok", "boolean") }], () =>
    result(text("state-ok")),
  ),
  test_input_required_result_tampered_state: inRounds([{ confirm: field("ok", "boolean") }]),
  test_input_required_result_multiple_inputs: inRounds([
    { user_name: field("name"), greeting: sample(), client_roots: roots },
  ]),
  test_input_required_result_multi_round: inRounds([{ step1: field("name") }, { step2: field("color") }]),
  test_input_required_result_capabilities({ _meta }) {
    const possible = Object.entries({ elicitation: field("name"), sampling: sample() });
    return {
      resultType: "input_required",
      inputRequests: Object.fromEntries(possible.filter(([name]) => _meta[`${META}clientCapabilities`][name])),
    };
  },
};

const prompts = {
  test_simple_prompt: () => prompt(text("This is a simple prompt for testing.")),
  test_prompt_with_arguments: ({ arguments: { arg1, arg2 } }) =>
    prompt(text(`Prompt with arguments: arg1='${arg1}', arg2='${arg2}'`)),
  test_prompt_with_embedded_resource: (params) =>
    prompt(embedded(params.arguments.resourceUri), text("Please process the embedded resource above.")),
  test_prompt_with_image: () => prompt(image, text("Please analyze the image above.")),
  test_input_required_result_prompt: inRounds([{ user_context: field("context") }], (answers) => prompt(text(answers))),
};

const resources = {
  "test://static-text": { mimeType: "text/plain", text: "This is the content of the static text resource." },
  "test://static-binary": { mimeType: "image/png", blob: image.data },
  "test://watched-resource": { mimeType: "text/plain", text: "Watched" },
};

function read({ uri }) {
  const id = /^test:\/\/template\/(.+)\/data$/.exec(uri)?.[1];
  const content = id
    ? { mimeType: "application/json", text: JSON.stringify({ id, templateTest: true, data: `Data for ID: ${id}` }) }
    : resources[uri];
  return content ? { contents: [{ uri, ...content }] } : fail(-32002, "Resource not found", { uri });
}

const described = (items, more) =>
  Object.keys(items).map((name) => ({ name, description: `The fixture's ${name}`, ...more(name) }));
const capabilities = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { subscribe: true },
  completions: {},
  logging: {},
};
const serverInfo = { name: "fixture", version: "1" };

const methods = {
  "tools/list": () => ({ tools: described(tools, () => ({ inputSchema: { type: "object" } })) }),
  "tools/call": (params) => tools[params.name](params),
  "prompts/list": () => ({ prompts: described(prompts, () => ({})) }),
  "prompts/get": (params) => prompts[params.name](params),
  "completion/complete": () => ({ completion: { values: ["paris"] } }),
  "resources/list": () => ({ resources: described(resources, (uri) => ({ uri })) }),
  "resources/templates/list": () => ({
    resourceTemplates: [{ name: "data", uriTemplate: "test://template/{id}/data" }],
  }),
  "resources/read": read,
  ...(isStateless
    ? {
        "server/discover": () => ({
          supportedVersions: [revision],
          capabilities,
          ttlMs: 0,
          cacheScope: "private",
          _meta: { [`${META}serverInfo`]: serverInfo },
        }),
        "subscriptions/listen"({ notifications }, id) {
          listening = id;
          notify("subscriptions/acknowledged", { notifications, _meta: { [`${META}subscriptionId`]: id } });
          return new Promise(() => {});
        },
      }
    : {
        initialize: () => ({ protocolVersion: revision, capabilities, serverInfo }),
        "logging/setLevel": () => ({}),
        "resources/subscribe": () => ({}),
        "resources/unsubscribe": () => ({}),
      }),
};

readline.createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params = {}, result: answer } = JSON.parse(line);
  if (!method) return questions.get(id)(answer);
  if (id === undefined) return;
  try {
    const outcome = await (methods[method] ?? fail(-32601, "Method not found"))(params, id);
    send({ id, result: isStateless ? { resultType: "complete", ...outcome } : outcome });
  } catch ({ code = -32603, message, data }) {
    send({ id, error: { code, message, data } });
  }
});

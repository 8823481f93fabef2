// Whatever servers list, the official client accepts the hub's lists.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { scratchHome } from "./support/home.mjs";

const SERVER = path.join(import.meta.dirname, "support/listing-server.mjs");
const OBJECT = { type: "object" };
const VALUES = [
  null,
  true,
  false,
  0,
  -1.5,
  "",
  "true",
  "string",
  "(",
  [],
  [null],
  [1],
  ["a"],
  [{}],
  [[]],
  {},
  { a: null },
  { a: true },
  { a: 1 },
  { a: ["b"] },
  { "(": {} },
  { constructor: {} },
];

const holding = (a, more) => ({ ...OBJECT, properties: { a }, ...more });
const nested = (depth, wrap) => Array.from({ length: depth }).reduce(wrap, { type: "string" });
const toolsWith = (parts) => parts.map((part, number) => ({ name: `t${number}`, inputSchema: OBJECT, ...part }));
const returning = (schemas) => toolsWith(schemas.map((outputSchema) => ({ outputSchema })));

/** Copies of `sound` in which one member, at any depth, has one of VALUES. */
function spoilt(sound) {
  if (typeof sound !== "object") return [];
  return Object.entries(sound).flatMap(([key, part]) =>
    [...VALUES, ...spoilt(part)].map((value) => Object.assign(structuredClone(sound), { [key]: value })),
  );
}

/** A home whose servers give these lists. */
function homeWith(t, servers) {
  const home = scratchHome(t);
  const entries = Object.entries(servers).map(([name, lists]) => {
    const file = path.join(home.dir, `${name}.json`);
    fs.writeFileSync(file, JSON.stringify(lists));
    return [name, { command: process.execPath, args: [SERVER, file] }];
  });
  fs.writeFileSync(home.configPath, JSON.stringify({ mcp: { servers: Object.fromEntries(entries) } }), { mode: 0o600 });
  return home;
}

async function connect(t, home, command = process.env.CLAWMCP_BIN, args = ["hub"]) {
  const client = new Client({ name: "interop", version: "1" });
  t.after(() => client.close());
  await client.connect(new StdioClientTransport({ command, args, env: home.env }));
  return client;
}

/** The hub's tools by name, once the server `s` is among them. Every list on the way must be accepted. */
async function toolsOf(client) {
  await client.callTool({ name: "s__t0", arguments: {} });
  return new Map((await client.listTools()).tools.map((tool) => [tool.name, tool]));
}

test("a tool that the client refuses directly is mended or left out, and doctor says which", async (t) => {
  const cases = [
    [
      { outputSchema: holding({ $ref: "#/$defs/Page" }) },
      "is mended: its outputSchema is dropped, because the `$ref` to `#/$defs/Page` leads nowhere",
    ],
    [{ inputSchema: { ...OBJECT, required: null } }, "is mended: inputSchema.required is malformed and dropped"],
    [{ inputSchema: { ...OBJECT, properties: 7 } }, "is left out"],
  ];
  for (const [part, verdict] of cases) {
    const home = homeWith(t, { odd: { tools: toolsWith([part]) }, s: { tools: toolsWith([{}]) } });
    const direct = await connect(t, home, process.execPath, [SERVER, path.join(home.dir, "odd.json")]);
    await assert.rejects(direct.listTools());
    // The second hub lists from the cache.
    for (let run = 0; run < 2; run += 1) {
      const tools = await toolsOf(await connect(t, home));
      assert.deepEqual([tools.has("s__t0"), tools.has("odd__t0")], [true, verdict !== "is left out"]);
    }
    const report = await home.clawmcp("doctor", "odd", "--probe", "--json");
    assert.ok(report.includes(`\`t0\` ${verdict}`), report);
  }
});

test("any member of any list may hold anything", async (t) => {
  const common = {
    title: "T",
    description: "D",
    icons: [{ src: "a:b", mimeType: "image/png", sizes: ["any"], theme: "dark" }],
    _meta: {},
  };
  const annotations = { audience: ["user"], priority: 1, lastModified: "2025-01-02T03:04:05.6+01:00" };
  const schema = holding({}, { required: ["a"] });
  const hints = { title: "T", readOnlyHint: true, destructiveHint: true, idempotentHint: true, openWorldHint: true };
  const resource = { ...common, name: "n", mimeType: "text/plain", size: 1, annotations };
  const dates = [
    "2025-01-02",
    "2025-01-02 03:04:05Z",
    "2025-01-02T03:04:05",
    "2025-02-30T03:04:05Z",
    "2016-12-31T23:59:60Z",
    "2025-01-02T03:04:05+0100",
  ];
  const resources = [
    resource,
    {},
    ...spoilt(resource),
    ...dates.map((lastModified) => ({ annotations: { lastModified } })),
  ];
  const prompt = { ...common, arguments: [{ name: "a", description: "D", required: true }] };
  // An output schema of another type is valid in a later protocol version.
  const isForThisVersion = ({ outputSchema }) =>
    !JSON.stringify(outputSchema).startsWith("{") || outputSchema.type === "object";
  const tool = {
    ...common,
    inputSchema: schema,
    outputSchema: schema,
    annotations: hints,
    execution: { taskSupport: "optional" },
  };
  const lists = {
    tools: toolsWith([{}, tool, ...spoilt(tool).filter(isForThisVersion)]),
    prompts: [prompt, ...spoilt(prompt)].map((part, number) => ({ name: `p${number}`, ...part })),
    resources: resources.map((part, number) => ({ uri: `a:${number}`, ...part })),
    resourceTemplates: resources.map((part, number) => ({ uriTemplate: `a:${number}/{b}`, ...part })),
  };
  const client = await connect(t, homeWith(t, { s: lists }));
  const tools = await toolsOf(client);
  assert.deepEqual(tools.get("s__t1"), { name: "s__t1", ...tool });
  for (const { name } of lists.tools.filter(
    ({ inputSchema }) => JSON.stringify(inputSchema) === JSON.stringify(schema),
  )) {
    assert.ok(tools.has(`s__${name}`), name);
  }
  assert.equal((await client.listPrompts()).prompts.length, lists.prompts.length);
  assert.equal((await client.listResourceTemplates()).resourceTemplates.length, resources.length);
  const listed = (await client.listResources()).resources;
  assert.deepEqual(
    [listed.length, listed[0], listed[1]],
    [resources.length, lists.resources[0], { uri: "a:1", name: "a:1" }],
  );
});

test("an output schema is kept only if it compiles, and a sound one is unchanged", async (t) => {
  const sound = [
    OBJECT,
    holding({ type: ["array", "null"], items: { $ref: "#" } }, { $id: "https://example.com/tree.json" }),
    holding({ $ref: "urn:example:b#/$defs/b" }, { $id: "urn:example:b", $defs: { b: {} } }),
    holding(
      { $ref: "#/$defs/a~1b%20c" },
      { $defs: { "a/b c": { type: "string", nullable: true }, unused: { $ref: "#/no" } } },
    ),
    holding({ $ref: "#b" }, { $defs: { b: { $anchor: "b" } } }),
    holding(
      { $ref: "http://json-schema.org/draft-07/schema#" },
      { $schema: "https://json-schema.org/draft/2020-12/schema" },
    ),
    holding({ pattern: "^(?<n>\\p{L}+)(?<!x)\\k<n>[\\w\\-]$", default: { $id: "a", $ref: "b" } }),
    holding({ properties: { id: {}, $id: {}, $ref: {}, pattern: {}, required: false } }),
    holding(nested(50, (a) => holding(a))),
    holding({ oneOf: Array.from({ length: 900 }, (_, number) => ({ const: number })) }),
  ];
  const keywords =
    `$ref $id id $async $anchor $dynamicAnchor $dynamicRef $schema $comment $defs definitions type nullable enum const required
    properties patternProperties additionalProperties propertyNames dependencies items additionalItems contains uniqueItems allOf anyOf oneOf
    not if then else pattern format formatMaximum maximum exclusiveMinimum multipleOf minLength maxItems minProperties discriminator`.split(
      /\s+/,
    );
  const references = [
    "#/",
    "#a",
    "#/type",
    "#/properties",
    "#/properties/a",
    "#/%",
    "#/%ff",
    "#/$defs/b",
    "#/$defs/n",
    "b.json",
    "https://example.com/b.json",
  ];
  const patterns = [
    "(?P<a>b)",
    "(?i)a",
    "\\-",
    "\\_",
    "[\\w-a]",
    "a{",
    "]",
    "\\Z",
    "a++",
    "\\p{Han}",
    "\\1",
    "[b-a]",
    "(?=a)*",
    "\\u{110000}",
  ];
  const chain = Object.fromEntries(
    Array.from({ length: 2000 }, (_, number) => [number, holding({ $ref: `#/$defs/${(number + 1) % 2000}` })]),
  );
  const odd = [
    ...keywords.flatMap((keyword) =>
      VALUES.flatMap((value) => [holding({ [keyword]: value }), { [keyword]: value, ...OBJECT }]),
    ),
    ...references.map(($ref) =>
      holding({ $ref }, { $defs: { b: { $ref: "#/$defs/c" }, c: { $ref: "#/$defs/b" }, n: null } }),
    ),
    ...patterns.map((pattern) => holding({ pattern })),
    ...[
      "urn:",
      "urn:a",
      "urn:uuid:a",
      "urn:_:a",
      "urn::a:b",
      "constructor",
      "#/a",
      "http://[",
      "https://example.com/tree.json",
    ].map(($id) => holding({ $ref: "#" }, { $id })),
    holding({ $id: "https://example.com/tree.json" }),
    holding({ $anchor: "a", not: { $anchor: "a" } }),
    holding({ $ref: "#/$defs/0" }, { $defs: chain }),
    holding({ oneOf: Array.from({ length: 5000 }, (_, number) => ({ const: number })) }),
  ];
  const all = [...sound, ...odd];
  const tools = await toolsOf(await connect(t, homeWith(t, { s: { tools: returning(all) } })));
  for (const [number, schema] of all.entries()) {
    const { outputSchema } = tools.get(`s__t${number}`);
    if (number < sound.length) assert.deepEqual(outputSchema, schema);
  }
  for (const schema of sound) new AjvJsonSchemaValidator().getValidator(schema);
});

test("tools whose output schemas share an $id are each judged by their own", async (t) => {
  const of = (type, $id) => holding({ type }, { $id });
  const client = await connect(
    t,
    homeWith(t, {
      s: {
        tools: returning([
          OBJECT,
          of("string", "Result"),
          of("string", "urn:example:a"),
          of("number", "urn:example:a"),
        ]),
      },
      other: { tools: returning([of("number", "Result"), holding({ $id: "urn:example:a" })]) },
    }),
  );
  await client.callTool({ name: "other__t0", arguments: {} });
  await toolsOf(client);
  for (const [name, a] of [
    ["s__t1", "x"],
    ["s__t2", "x"],
    ["s__t3", 1],
    ["other__t0", 1],
    ["other__t1", 1],
  ]) {
    assert.deepEqual((await client.callTool({ name, arguments: { a } })).structuredContent, { a });
  }
});

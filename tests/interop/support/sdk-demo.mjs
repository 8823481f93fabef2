// What the demo server offers, whichever SDK it is built on.
export const INFO = { name: "demo", version: "1.2.3" };
export const INSTRUCTIONS = "Call the demo tools in any order.";
export const NOTE = "demo://note";
export const VIEW = "ui://demo/view";
export const APP_TYPE = "text/html;profile=mcp-app";
export const FORM = {
  message: "Who is there?",
  requestedSchema: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
};
export const LINK = { message: "Pay here.", url: "https://pay.example/1" };
export const QUESTION = { messages: [{ role: "user", content: { type: "text", text: "Two and two?" } }], maxTokens: 9 };

/** A tool result that holds `value` as JSON. */
export const reply = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });

// Kept here, since a stateless server is made anew for each request.
let isLocked = false;
let release;

/** True on every other call: the first is refused, and its retry is not. */
export const refuses = () => (isLocked = !isLocked);

/** Reports three steps, and ends when `release` is called. A 1.x client drops progress that arrives together with the result. */
export async function count(progressToken, notify) {
  const released = new Promise((resolve) => (release = resolve));
  for (const progress of [1, 2, 3]) {
    await notify({
      method: "notifications/progress",
      params: { progressToken, progress, total: 3, message: `step ${progress}` },
    });
  }
  await released;
  return reply("counted");
}

/** Registers an App whose page is `html`. */
export function registerApp(server, html) {
  server.registerResource("view", VIEW, { mimeType: APP_TYPE }, () => ({
    contents: [{ uri: VIEW, mimeType: APP_TYPE, text: html }],
  }));
  server.registerTool("show", { annotations: { readOnlyHint: true }, _meta: { ui: { resourceUri: VIEW } } }, () =>
    reply("shown"),
  );
}

/** Registers all that is written alike for both SDKs. */
export function registerCommon(server) {
  registerApp(server, "<p>demo</p>");
  server.registerTool("refresh", { _meta: { ui: { visibility: ["app"] } } }, () => reply("refreshed"));
  server.registerResource("note", NOTE, {}, () => ({ contents: [{ uri: NOTE, text: "a note" }] }));
  server.registerTool("release", {}, () => {
    release();
    return reply("released");
  });
}

// The sample App. It speaks JSON-RPC to its host over `postMessage`, with no library.

/** @typedef {{title: string, column: string}} Task */

const COLUMNS = { todo: "To do", doing: "Doing", done: "Done" };
const NEXT = { todo: "doing", doing: "done", done: "todo" };
/** @type {Map<number, PromiseWithResolvers<any>>} */
const waiting = new Map();
let lastId = 0;

/** @param {string} selector */
const find = (selector) => document.querySelector(selector);
/** @param {object} message */
const post = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

/** @type {(method: string, params: object) => Promise<any>} */
function request(method, params) {
  waiting.set(++lastId, Promise.withResolvers());
  post({ id: lastId, method, params });
  return waiting.get(lastId).promise;
}

/** @type {(name: string, input: object) => Promise<void>} */
function call(name, input) {
  return request("tools/call", { name, arguments: input }).then(
    draw,
    ({ message }) => (find("#status").textContent = message),
  );
}

/** @type {(tag: string, properties: object, ...children: (Node | string)[]) => HTMLElement} */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {{structuredContent: {tasks: Task[]}}} result */
function draw({ structuredContent: { tasks } }) {
  const within = (/** @type {string} */ column) => tasks.filter((task) => task.column === column);
  const card = (/** @type {Task} */ { title, column }) =>
    element(
      "button",
      { title: `Move to ${COLUMNS[NEXT[column]]}`, onclick: () => call("move_task", { title, column: NEXT[column] }) },
      title,
    );
  find("#status").textContent = `${within("done").length} of ${tasks.length} done · click a task to move it`;
  find("#bar").replaceChildren(
    ...["done", "doing", "todo"].flatMap(within).map(({ column }) => element("i", { className: column })),
  );
  find("main").replaceChildren(
    ...Object.entries(COLUMNS).map(([column, label]) =>
      element(
        "section",
        { className: column },
        element("h2", {}, label, element("span", {}, String(within(column).length))),
        ...within(column).map(card),
      ),
    ),
  );
}

/** @param {{theme?: string, styles?: {variables: Record<string, string>}}} context */
function adopt({ theme, styles }) {
  const { style } = document.documentElement;
  if (theme) style.colorScheme = theme;
  for (const [name, value] of Object.entries(styles?.variables ?? {})) style.setProperty(name, value);
}

addEventListener("message", ({ source, data: { id, method, params, result, error } }) => {
  if (source !== parent) return;
  if (method === "ui/notifications/tool-result") draw(params);
  else if (method === "ui/notifications/tool-cancelled") find("#status").textContent = `No tasks: ${params.reason}`;
  else if (method === "ui/notifications/host-context-changed") adopt(params);
  else if (method === "ui/resource-teardown") post({ id, result: {} });
  else if (!method) {
    waiting.get(id)?.[error ? "reject" : "resolve"](error ?? result);
    waiting.delete(id);
  }
});
find("#clear").onclick = () => call("clear_done", {});
find("form").onsubmit = (event) => {
  event.preventDefault();
  call("add_task", { title: find("input").value });
  event.target.reset();
};

const { hostContext } = await request("ui/initialize", {
  protocolVersion: "2026-01-26",
  appInfo: { name: "board", version: "1" },
  appCapabilities: {},
});
adopt(hostContext);
post({ method: "ui/notifications/initialized" });
new ResizeObserver(() =>
  post({ method: "ui/notifications/size-changed", params: { height: document.body.offsetHeight } }),
).observe(document.body);

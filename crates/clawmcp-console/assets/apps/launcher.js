// The Apps that can be opened just now, and the ways to open them.
import { busy, byId, capitalized, dialog, h, messageOf, notice } from "../dom.js";
import { schemaForm } from "../schema-form.js";
import { fileBrowser } from "./files.js";
import { arrange, drawer } from "./lists.js";

/** @import { Link } from "./link.js" */
/** @import { App, Apps, Opening, Summary } from "./messages.js" */
/** @typedef {{app: App, way: "plain" | "thread" | "quickAction"}} Row */

/**
 * @param {Link} link
 * @param {(view: Summary) => void} show
 */
export function launcher(link, show) {
  /** @type {Apps | undefined} */
  let listed;
  let hasConversation = false;
  const files = fileBrowser(link, byId("files"), (app, file) => open(app, { file }));

  /**
   * @param {{server: string, tool: string, title: string}} app
   * @param {Opening} how
   */
  async function open({ server, tool, title }, how) {
    try {
      show(await link.request("open", { server, tool, ...how }));
    } catch (error) {
      if (!isDenial(error)) dialog(`${title} did not open`, notice("bad", messageOf(error)));
    }
  }

  /** @param {App} app */
  async function ask(app) {
    if (Object.keys(app.inputSchema?.properties ?? {}).length === 0) return open(app, {});
    const fields = schemaForm(app.inputSchema ?? {});
    const form = h(
      "form",
      { class: "stack", novalidate: true },
      app.description && h("p", { class: "muted app-description" }, app.description),
      fields.element,
      h("div", { class: "actions end" }, h("button", { class: "primary" }, "Open")),
    );
    const asking = dialog(app.title, form);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const values = fields.value();
      if (!values) return;
      asking.close();
      open(app, { arguments: values });
    });
  }

  /** @param {Row} row */
  function showRow({ app, way }) {
    const action = way === "quickAction" && app.quickAction;
    const act = () => {
      if (action) return open({ ...app, ...action }, { arguments: action.arguments });
      return way === "thread" || app.global ? open(app, { thread: way === "thread" }) : ask(app);
    };
    return h(
      "button",
      {
        type: "button",
        class: action ? "row shortcut" : "row",
        title: !action && app.description,
        onclick: ({ currentTarget }) => busy(currentTarget, act),
      },
      h("span", {}, (action || app).title),
      !action && h("small", {}, app.server),
    );
  }

  const [mainRows, threadRows] = [drawer(showRow), drawer(showRow)];
  const failureRows = drawer((/** @type {Apps["failures"][number]} */ { server, reason }) =>
    h("details", {}, h("summary", {}, `${server} did not answer`), h("pre", { class: "code" }, reason)),
  );
  const advice = [h("a", { href: "/settings/mcp" }, "Add one"), ", or see whether a rule hides it."];
  const none = h("p", { class: "muted" }, "No enabled server has an App. ", advice);

  function draw() {
    if (!listed) return;
    const { apps, failures, awaited, problem } = listed;
    const threads = apps.filter((app) => app.thread && hasConversation);
    const main = apps
      .filter((app) => app.global || !(isForFiles(app) || threads.includes(app)))
      .sort((a, b) => Number(b.global) - Number(a.global))
      .flatMap(
        (app) =>
          /** @type {Row[]} */ ([{ app, way: "plain" }, ...(app.quickAction ? [{ app, way: "quickAction" }] : [])]),
      );
    arrange(byId("apps"), [
      ...mainRows(main),
      problem ? notice("warn", capitalized(problem)) : apps.length + awaited.length === 0 && none,
      awaited.length > 0 && h("span", { class: "loading" }, `Asking ${awaited.join(", ")}…`),
      ...failureRows(failures),
    ]);
    arrange(byId("thread-apps"), threadRows(threads.map((app) => ({ app, way: "thread" }))));
    byId("thread-section").hidden = threads.length === 0;
    const viewers = apps.filter((app) => app.extensions.length > 0);
    byId("files-section").hidden = viewers.length === 0;
    files.setViewers(viewers);
  }

  link.on("apps", (next) => {
    listed = next;
    draw();
  });
  link.on("openFile", ({ path }) => files.open(path));
  link.on("restarted", () => link.tell("followApps", {}));
  link.tell("followApps", {});

  return {
    /** @param {string} view */
    async runAgain(view) {
      const opened = await link
        .request("again", { view })
        .catch((error) => (isDenial(error) ? null : Promise.reject(error)));
      if (!opened) return;
      if (!("form" in opened)) return show(opened);
      if (isForFiles(opened.form))
        throw new Error("Which file this view had was not kept. Open it from the Files list.");
      await ask(opened.form);
    },
    /** The page shows another conversation, or its first. */
    noteConversation() {
      hasConversation = true;
      files.reset();
      draw();
    },
  };
}

/** @param {App} app */
function isForFiles(app) {
  return app.extensions.length > 0 && !app.global && !app.thread;
}

/** @param {unknown} error */
function isDenial(error) {
  return messageOf(error) === "the user denied this call";
}

// The Apps that can be opened, and the ways to open them.
import { busy, byId, dialog, fill, h, messageOf, notice } from "../dom.js";
import { schemaForm } from "../schema-form.js";
import { fileBrowser } from "./files.js";

/** @import { Link } from "./link.js" */
/** @import { Summary } from "./view.js" */
/**
 * @typedef {object} App
 * @property {string} server
 * @property {string} tool
 * @property {string} title
 * @property {string | null} description
 * @property {any} inputSchema
 * @property {boolean} global
 * @property {boolean} thread
 * @property {string[]} extensions
 * @property {{title: string, tool: string, arguments: object} | null} quickAction
 */

/**
 * @param {Link} link
 * @param {(view: Summary) => void} show
 */
export function launcher(link, show) {
  /** @type {App[]} */
  let apps = [];
  let latest = 0;
  const files = fileBrowser(link, byId("files"), (app, file) => open(app, { file }));

  /**
   * @param {App} app
   * @param {object} how
   */
  async function open({ server, tool, title }, how) {
    try {
      show(await link.request("open", { server, tool, ...how }));
    } catch (error) {
      if (!/denied this call/.test(messageOf(error))) dialog(`${title} did not open`, notice("bad", messageOf(error)));
    }
  }

  /** @param {App} app */
  async function start(app) {
    if (app.global || Object.keys(app.inputSchema?.properties ?? {}).length === 0) return open(app, {});
    const fields = schemaForm(app.inputSchema);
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

  /**
   * @param {App} app
   * @param {() => Promise<unknown>} act
   */
  function row(app, act) {
    return h(
      "button",
      {
        type: "button",
        class: "row",
        title: app.description,
        onclick: ({ currentTarget }) => busy(currentTarget, act),
      },
      h("span", {}, app.title),
      h("small", {}, app.server),
    );
  }

  /** @param {App} app */
  function shortcut(app) {
    const action = app.quickAction;
    const act = () => open({ ...app, ...action }, { arguments: action?.arguments });
    return (
      action &&
      h(
        "button",
        { type: "button", class: "row shortcut", onclick: ({ currentTarget }) => busy(currentTarget, act) },
        h("span", {}, action.title),
      )
    );
  }

  return {
    openFile: files.open,
    /** @param {Summary} view */
    runAgain(view) {
      const app = apps.find(({ server, tool }) => server === view.server && tool === view.tool);
      if (!app)
        dialog(
          "It cannot be run again",
          notice(
            "bad",
            `${view.server} no longer offers ${view.tool}, or a rule or a pin hides it. \`clawmcp rules explain\` says which.`,
          ),
        );
      else if (isForFiles(app))
        dialog(
          "Choose the file again",
          h("p", {}, "Which file this view had was not kept. Open it from the Files list."),
        );
      else if (app.thread && !app.global) open(app, { thread: true });
      else start(app);
    },
    /** @param {string | null} conversation */
    async refresh(conversation) {
      const asked = ++latest;
      const listed = await link
        .request("apps")
        .catch((error) => ({ apps: [], failures: [], problem: messageOf(error) }));
      if (asked !== latest) return;
      apps = listed.apps;
      const main = apps.filter((app) => app.global || !(isForFiles(app) || (app.thread && conversation)));
      const threads = apps.filter((app) => app.thread && conversation);
      fill(
        byId("apps"),
        main
          .sort((a, b) => Number(b.global) - Number(a.global))
          .flatMap((app) => [row(app, () => start(app)), shortcut(app)]),
        listed.problem
          ? notice("bad", listed.problem)
          : apps.length === 0 &&
              h(
                "p",
                { class: "muted" },
                "No enabled server has an App. ",
                h("a", { href: "/settings/mcp" }, "Add one"),
                ", or see whether a rule hides it.",
              ),
        listed.failures.map((/** @type {any} */ { server, reason }) =>
          h("details", {}, h("summary", {}, `${server} did not answer`), h("pre", { class: "code" }, reason)),
        ),
      );
      fill(
        byId("thread-apps"),
        threads.map((app) => row(app, () => open(app, { thread: true }))),
      );
      byId("thread-section").hidden = threads.length === 0;
      const viewers = apps.filter((app) => app.extensions.length > 0);
      byId("files-section").hidden = viewers.length === 0;
      files.reset(viewers);
    },
  };
}

/** @param {App} app */
function isForFiles(app) {
  return app.extensions.length > 0 && !app.global && !app.thread;
}

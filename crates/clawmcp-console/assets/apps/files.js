// The workspace's files, and the Apps that open them.
import { busy, dialog, fill, h, messageOf, notice, prose } from "../dom.js";
import { size } from "../blocks.js";

/** @import { Link } from "./link.js" */
/** @import { App } from "./launcher.js" */

/**
 * @param {Link} link
 * @param {HTMLElement} parent
 * @param {(app: App, path: string) => Promise<void>} openWith
 */
export function fileBrowser(link, parent, openWith) {
  /** @type {App[]} */
  let viewers = [];
  const viewersOf = (/** @type {string} */ path) =>
    viewers.filter((app) => app.extensions.some((ending) => path.toLowerCase().endsWith(ending)));

  /** @param {string} path */
  async function open(path) {
    const able = viewersOf(path);
    if (able.length === 1) return openWith(able[0], path);
    const choose = (/** @type {App} */ app) => {
      asking.close();
      openWith(app, path);
    };
    const asking = dialog(
      `Open ${path}`,
      able.length === 0 && notice("warn", "No App opens this kind of file."),
      able.map((app) => h("button", { type: "button", onclick: () => choose(app) }, `${app.title} (${app.server})`)),
    );
  }

  /**
   * @param {string} name
   * @param {string | false} detail
   * @param {(() => Promise<unknown>) | false} act
   */
  function row(name, detail, act) {
    return h(
      "button",
      {
        type: "button",
        class: "row file",
        disabled: !act,
        onclick: ({ currentTarget }) => act && busy(currentTarget, act),
      },
      h("span", {}, name),
      h("small", {}, detail),
    );
  }

  /** @param {string[]} steps */
  async function browse(steps) {
    const hadFocus = parent.contains(document.activeElement);
    const up = steps.length > 0 && row(`← ${steps.join("/")}`, false, () => browse(steps.slice(0, -1)));
    try {
      const { entries, isCut } = await link.request("files", { path: steps.join("/") });
      const rows = entries.map((/** @type {any} */ { name, isFile, size: bytes }) =>
        isFile
          ? row(name, size(bytes), viewersOf(name).length > 0 && (() => open([...steps, name].join("/"))))
          : row(`${name}/`, false, () => browse([...steps, name])),
      );
      fill(
        parent,
        up,
        rows,
        rows.length === 0 && h("p", { class: "muted" }, "This folder is empty."),
        isCut && h("small", {}, `Only ${rows.length} entries are listed.`),
      );
    } catch (error) {
      fill(parent, up, h("p", { class: "muted" }, prose(messageOf(error))));
    }
    if (hadFocus) parent.querySelector("button")?.focus();
  }

  return {
    open,
    /** @param {App[]} apps */
    reset(apps) {
      viewers = apps;
      if (viewers.length > 0) browse([]);
    },
  };
}

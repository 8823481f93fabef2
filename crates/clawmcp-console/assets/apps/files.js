// The workspace's files as they are now, and the Apps that open them.
import { busy, dialog, h, notice, prose } from "../dom.js";
import { size } from "../blocks.js";
import { button } from "./cards.js";
import { arrange, drawer } from "./lists.js";

/** @import { Link } from "./link.js" */
/** @import { App, Folder } from "./messages.js" */
/** @typedef {{label: string, detail?: string, path: string, kind: "folder" | "file" | "unopenable"}} Row */

/**
 * @param {Link} link
 * @param {HTMLElement} parent
 * @param {(app: App, path: string) => Promise<void>} openWith
 */
export function fileBrowser(link, parent, openWith) {
  /** @type {App[]} */
  let viewers = [];
  let path = "";
  /** @type {Folder | undefined} */
  let folder;

  const viewersOf = (/** @type {string} */ file) =>
    viewers.filter((app) => app.extensions.some((ending) => file.toLowerCase().endsWith(ending)));

  /** @param {string} file */
  async function open(file) {
    const able = viewersOf(file);
    if (able.length === 1) return openWith(able[0], file);
    const choose = (/** @type {App} */ app) => {
      asking.close();
      openWith(app, file);
    };
    const asking = dialog(
      `Open ${file}`,
      able.length === 0 && notice("warn", "No App opens this kind of file."),
      able.map((app) => button(`${app.title} (${app.server})`, () => choose(app))),
    );
  }

  const rows = drawer((/** @type {Row} */ row) =>
    h(
      "button",
      {
        type: "button",
        class: "row file",
        disabled: row.kind === "unopenable",
        onclick: ({ currentTarget }) =>
          row.kind === "folder" ? follow(row.path) : busy(currentTarget, () => open(row.path)),
      },
      h("span", {}, row.label),
      h("small", {}, row.detail),
    ),
  );

  function follow(next = path) {
    path = next;
    link.tell("followFiles", { path: viewers.length > 0 && !document.hidden ? path : null });
  }

  function draw() {
    if (!folder) return;
    const { entries, isCut, problem } = folder;
    const steps = folder.path.split("/").filter(Boolean);
    /** @type {Row[]} */
    const listed = entries.map(({ name, isFile, size: bytes }) => ({
      path: [...steps, name].join("/"),
      ...(isFile
        ? { label: name, detail: size(bytes), kind: viewersOf(name).length > 0 ? "file" : "unopenable" }
        : { label: `${name}/`, kind: "folder" }),
    }));
    if (steps.length > 0)
      listed.unshift({ label: `← ${folder.path}`, path: steps.slice(0, -1).join("/"), kind: "folder" });
    const hadFocus = parent.contains(document.activeElement);
    arrange(parent, [
      ...rows(listed),
      entries.length === 0 && h("p", { class: "muted" }, prose(problem ?? "This folder is empty.")),
      isCut && h("small", {}, `Only ${entries.length} entries are listed.`),
    ]);
    if (hadFocus && !parent.contains(document.activeElement)) parent.querySelector("button")?.focus();
  }

  link.on("files", (next) => {
    if (next.path !== path) return;
    folder = next;
    draw();
  });
  for (const event of /** @type {const} */ (["restarted", "chat.online"])) link.on(event, () => follow());
  document.addEventListener("visibilitychange", () => follow());

  return {
    open,
    /** For a workspace that may be another. */
    reset: () => follow(""),
    /** @param {App[]} apps */
    setViewers(apps) {
      const wasFollowing = viewers.length > 0;
      viewers = apps;
      if (wasFollowing !== viewers.length > 0) follow();
      draw();
    },
  };
}

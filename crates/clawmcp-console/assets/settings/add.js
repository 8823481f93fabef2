// The dialog that adds a server: from the catalog, or by its command or URL.
import { ApiError, api } from "../api.js";
import { busy, closing, counted, dialog, fill, h, messageOf, notice, prose, toast } from "../dom.js";
import { catalogSearch } from "./catalog.js";
import { installForm } from "./install.js";
import { openLogin } from "./login.js";

/** @import { Installed, Opened } from "./install.js" */

const PAIRS_HELP = "One a line. `${NAME}` is read from the environment, which keeps a secret out of the file.";

/** @param {() => Promise<void>} refresh */
export function openAdd(refresh) {
  const body = h("div", { class: "stack" });
  const element = dialog("Add a server", body);
  const signal = closing(element);
  const form = entryForm(element, signal, refresh);
  const search = catalogSearch(signal, showResults, showServer);

  /** @param {boolean} isShown */
  function showResults(isShown) {
    form.hidden = isShown;
    search.byHand.hidden = !isShown;
  }

  function showSearch() {
    fill(body, search.element, search.byHand, form).querySelector("input")?.focus();
  }

  /** @param {Opened} opened */
  function showServer(opened) {
    fill(body, installForm(opened, signal, showSearch, finish))
      .querySelector("h3")
      ?.focus();
  }

  /** @param {Installed} installed */
  async function finish({ server, tools, needsSignIn, warning }) {
    element.close();
    toast(`Installed ${server}${tools === null ? "" : ` with ${counted(tools, "tool")}`}`);
    await refresh();
    if (needsSignIn) openLogin(server, refresh);
    if (warning) dialog(`Installed ${server}`, notice("warn", warning));
  }

  showResults(false);
  showSearch();
}

/**
 * @param {HTMLDialogElement} element
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} refresh
 */
function entryForm(element, signal, refresh) {
  const plain = { spellcheck: "false", autocapitalize: "off", autocomplete: "off" };
  const name = h("input", { ...plain, required: true });
  const target = h("input", { ...plain, required: true, class: "mono" });
  const variables = h("textarea", { ...plain, rows: 2, class: "mono", placeholder: "API_KEY=${MY_API_KEY}" });
  const headers = h("textarea", { ...plain, rows: 2, class: "mono", placeholder: "Authorization: Bearer ${MY_TOKEN}" });
  const oauth = h("input", { type: "checkbox" });
  const local = field("Environment variables", variables, PAIRS_HELP);
  const remote = h(
    "div",
    { class: "stack", hidden: true },
    h("label", { class: "check" }, oauth, "Sign in with OAuth"),
    field("Headers", headers, PAIRS_HELP),
  );
  const outcome = h("div");
  const submit = h("button", { class: "primary" }, "Probe and add");

  const isRemote = () => /^\s*https?:\/\//i.test(target.value);
  const entry = () => {
    if (isRemote()) {
      const signIn = oauth.checked && { auth: "oauth", transport: "streamable-http" };
      return { url: target.value.trim(), ...signIn, headers: pairs(headers.value, "Headers", "Name: value") };
    }
    const [command, ...args] = words(target.value);
    return {
      command,
      args: args.length > 0 ? args : undefined,
      env: pairs(variables.value, "Environment variables", "NAME=value"),
    };
  };

  /** @param {boolean} probe */
  async function add(probe) {
    fill(outcome, probe && h("p", { class: "loading" }, "Connecting. A first download can take a while."));
    try {
      const { tools } = await api("POST", "/api/servers/add", { server: name.value, entry: entry(), probe }, signal);
      element.close();
      toast(`Added ${name.value.trim()}${tools === null ? "" : ` with ${counted(tools, "tool")}`}`);
      await refresh();
    } catch (error) {
      const anyway = h("button", { type: "button", onclick: () => busy(submit, () => add(false)) }, "Add it anyway");
      fill(outcome, notice("bad", messageOf(error), error instanceof ApiError && error.code === "server" && anyway));
      submit.scrollIntoView({ block: "nearest" });
    }
  }

  const form = h(
    "form",
    { class: "stack" },
    h("p", { class: "divider" }, "or enter it yourself"),
    field("Name", name),
    field(
      "Command or URL",
      target,
      "Such as `npx -y @modelcontextprotocol/server-memory` or `https://example.com/mcp`",
    ),
    local,
    remote,
    outcome,
    h(
      "div",
      { class: "actions end" },
      h("button", { type: "button", onclick: () => element.close() }, "Cancel"),
      submit,
    ),
  );
  form.addEventListener("input", () => {
    local.hidden = isRemote();
    remote.hidden = !isRemote();
    submit.textContent = isRemote() && oauth.checked ? "Add" : "Probe and add";
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    busy(submit, () => add(true));
  });
  return form;
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [help]
 */
function field(label, control, help = "") {
  control.ariaLabel = label;
  return h("label", { class: "field" }, h("span", {}, label), control, h("small", {}, help ? prose(help) : []));
}

/**
 * Splits at spaces outside quotes. A backslash is itself, as Windows paths need.
 * @param {string} line
 */
function words(line) {
  const quoted = /"([^"]*)"|'([^']*)'/g;
  if (/["']/.test(line.replace(quoted, ""))) throw new Error("The command has a quote that is not closed.");
  return (line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(quoted, "$1$2"));
}

/**
 * Reads lines of `NAME=value` or `Name: value`, as pasted from a `.env` file or a manual.
 * @param {string} text
 * @param {string} label
 * @param {string} form
 */
function pairs(text, label, form) {
  const entries = text.split("\n").flatMap((line, index) => {
    if (/^\s*(#|$)/.test(line)) return [];
    const match = /^(?:export\s+)?([^\s:=]+)\s*[:=]\s*(["']?)(.*)\2$/.exec(line.trim());
    if (!match) throw new Error(`${label}: write line ${index + 1} as \`${form}\`.`);
    return [[match[1], match[3]]];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

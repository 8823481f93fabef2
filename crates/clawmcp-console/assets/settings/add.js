// The dialog that adds a server: from the catalog, or by its command or URL.
import { ApiError, api } from "../api.js";
import {
  busy,
  closing,
  counted,
  dialog,
  fill,
  h,
  labelled,
  messageOf,
  notice,
  prose,
  submitsOnEnter,
  toast,
} from "../dom.js";
import { failure } from "./advice.js";
import { catalogSearch } from "./catalog.js";
import { keepFields } from "./drafts.js";
import { installForm } from "./install.js";
import { openLogin } from "./login.js";
import { readPairs, readTarget } from "./target.js";

/** @import { Installed, Opened } from "./install.js" */
/** @import { Target } from "./target.js" */

const TARGET_HELP =
  "Such as `npx -y @modelcontextprotocol/server-memory`, `https://example.com/mcp`, or the JSON from a README";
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
  const target = submitsOnEnter(h("textarea", { ...plain, required: true, rows: 1, class: "mono growing" }));
  const variables = h("textarea", { ...plain, rows: 2, class: "mono", placeholder: "API_KEY=${MY_API_KEY}" });
  const headers = h("textarea", { ...plain, rows: 2, class: "mono", placeholder: "Authorization: Bearer ${MY_TOKEN}" });
  const oauth = h("input", { type: "checkbox" });
  const local = labelled("Environment variables", variables, PAIRS_HELP);
  const remote = h(
    "div",
    { class: "stack", hidden: true },
    h("label", { class: "check" }, oauth, "Sign in with OAuth"),
    labelled("Headers", headers, PAIRS_HELP),
  );
  const reading = h("small", { class: "reading", role: "status" });
  const outcome = h("div", { class: "stack" });
  const submit = h("button", { class: "primary" }, "Probe and add");

  /** Says how the text is understood, and shows the fields that go with that. */
  function showReading() {
    let kind = "program";
    try {
      const read = readTarget(target.value);
      kind = read.kind;
      fill(reading, described(read));
    } catch (error) {
      fill(reading, target.value.trim() !== "" && prose(messageOf(error)));
    }
    local.hidden = kind !== "program";
    remote.hidden = kind !== "url";
    name.required = kind !== "json";
    submit.textContent = kind === "json" || (kind === "url" && oauth.checked) ? "Add" : "Probe and add";
  }

  /** @param {Exclude<Target, {kind: "json"}>} read */
  function entryOf(read) {
    const unlessEmpty = (/** @type {object} */ values) => (Object.keys(values).length > 0 ? values : undefined);
    if (read.kind === "url") {
      const signIn = oauth.checked && { auth: "oauth", transport: "streamable-http" };
      return { url: read.url, ...signIn, headers: unlessEmpty(readPairs(headers.value, "Headers", "Name: value")) };
    }
    const env = { ...readPairs(variables.value, "Environment variables", "NAME=value"), ...read.env };
    return { command: read.command, args: unlessEmpty(read.args), env: unlessEmpty(env) };
  }

  /** @param {string} news */
  function finish(news) {
    discard();
    element.close();
    toast(news);
    return refresh();
  }

  async function addPasted() {
    /** @type {{servers: {name: string, status: string}[], notes: {server: string, message: string}[]}} */
    const { servers, notes } = await api("POST", "/api/servers/import", { text: target.value, server: name.value });
    const named = (/** @type {string} */ wanted) =>
      servers.filter(({ status }) => status === wanted).map((it) => it.name);
    const remarks = notes
      .map(({ server, message }) => notice("warn", `${server}: ${message}`))
      .concat(named("unchanged").map((server) => notice("info", `${server} is saved already.`)));
    if (named("added").length === 0)
      return void fill(
        outcome,
        notice("bad", servers.length > 0 ? "Nothing was added." : "The JSON holds no server."),
        remarks,
      );
    const news = `Added ${named("added").join(", ")}`;
    await finish(news);
    if (remarks.length > 0) dialog(news, remarks);
  }

  /** @param {boolean} probe */
  async function add(probe) {
    try {
      const read = readTarget(target.value);
      if (read.kind === "json") return await addPasted();
      const [server, entry] = [name.value.trim(), entryOf(read)];
      fill(outcome, probe && h("p", { class: "loading" }, "Connecting. A first download can take a while."));
      const { tools } = await api("POST", "/api/servers/add", { server, entry, probe }, signal);
      await finish(`Added ${server}${tools === null ? "" : ` with ${counted(tools, "tool")}`}`);
      if ("auth" in entry) openLogin(server, refresh);
    } catch (error) {
      const withOauth = () => {
        oauth.checked = true;
        showReading();
        form.requestSubmit();
      };
      const problem = failure(error, { oauth: withOauth });
      if (error instanceof ApiError && error.code === "server")
        problem.append(h("button", { type: "button", onclick: () => busy(submit, () => add(false)) }, "Add it anyway"));
      fill(outcome, problem);
      submit.scrollIntoView({ block: "nearest" });
    }
  }

  const cancel = () => {
    discard();
    element.close();
  };
  const form = h(
    "form",
    { class: "stack" },
    h("p", { class: "divider" }, "or enter it yourself"),
    labelled("Name", name),
    labelled("Command or URL", target, TARGET_HELP),
    reading,
    local,
    remote,
    outcome,
    h("div", { class: "actions end" }, h("button", { type: "button", onclick: cancel }, "Cancel"), submit),
  );
  const discard = keepFields(form, "add");
  form.addEventListener("input", showReading);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    busy(submit, () => add(true));
  });
  return form;
}

/** @param {Target} read */
function described(read) {
  if (read.kind === "json") return ["Adds the servers in this JSON, without connecting."];
  if (read.kind === "url") return ["Connects to ", h("code", {}, read.url)];
  const variables = Object.keys(read.env).join(", ");
  const rest = [read.args.length > 0 && counted(read.args.length, "argument"), variables && `${variables} set`];
  const words = rest.filter(Boolean).join(" and ");
  return ["Runs ", h("code", {}, read.command), words && ` with ${words}`];
}

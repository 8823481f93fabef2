// One server in the list.
import { api } from "../api.js";
import { busy, capitalized, confirmed, counted, dialog, fill, h, notice, toast } from "../dom.js";
import { failure } from "./advice.js";
import { editServer } from "./editor.js";
import { openLogin } from "./login.js";
import { costText, openTools } from "./tools.js";

/** @import { Tone } from "../dom.js" */
/** @typedef {{path: string, message: string}} Issue */
/**
 * @typedef {object} Server
 * @property {string} name
 * @property {boolean} enabled
 * @property {string} [transport] Absent, like `launch` and the timeouts, if it cannot be reached.
 * @property {string} [launch]
 * @property {number} [requestTimeoutMs]
 * @property {number} [connectionTimeoutMs]
 * @property {{include?: string[], exclude?: string[]}} [toolFilter]
 * @property {"oauth"} [auth]
 * @property {{state: string, source?: string}} [authStatus]
 * @property {boolean} [hasHeaders]
 * @property {boolean} [hasClientCertificate]
 * @property {boolean} [skipsTlsCheck]
 * @property {string[]} unsetVariables
 * @property {string[]} storedSecrets
 * @property {string[]} literalSecrets
 * @property {Issue[]} [issues]
 * @property {{network: boolean, problem?: string}} [confinement]
 * @property {boolean} isPinned
 * @property {string | null} heldBack
 * @property {string[]} commands
 */

const PATTERNS_SHOWN = 2;
/**
 * What each server's last probe found its tools to cost. The badge moves to the row that replaces its own.
 * @type {Map<string, HTMLElement>}
 */
const costBadges = new Map();

/**
 * @param {Server} server
 * @param {() => Promise<void>} refresh
 */
export function serverRow(server, refresh) {
  const { name, enabled, issues = [] } = server;
  const row = h("li", { class: enabled ? "server" : "server off", "aria-label": name });
  /** Ids outlast a row, so that the focus can move to the row that replaces it. */
  const idOf = (/** @type {string} */ control) => `${control}-${name}`;
  /** @type {HTMLElement | undefined} */
  let problem;

  /**
   * @param {string} action
   * @param {object} [more]
   */
  async function change(action, more) {
    problem?.remove();
    try {
      await api("POST", `/api/servers/${action}`, { server: name, ...more });
      await refresh();
      return true;
    } catch (error) {
      problem = row.appendChild(failure(error));
      return false;
    }
  }

  /**
   * @param {string} control
   * @param {string} label
   * @param {string} kind
   * @param {() => unknown} act
   */
  function button(control, label, kind, act) {
    const id = idOf(control);
    const element = h("button", { type: "button", id, class: kind, "aria-label": `${label}: ${name}` }, label);
    element.addEventListener("click", () =>
      busy(element, async () => {
        const opened = await act();
        if (opened instanceof HTMLDialogElement)
          opened.addEventListener("close", () => document.getElementById(id)?.focus());
      }),
    );
    return element;
  }

  async function remove() {
    const text = "Its entry leaves the config, and any sign-in to it is forgotten.";
    if ((await confirmed(`Remove ${name}?`, text, "Remove")) && (await change("remove"))) toast(`Removed ${name}`);
  }

  async function encrypt() {
    const places = [...new Set(server.literalSecrets)].map((place) => `\`${place}\``).join(", ");
    const text = `The secret in ${places} leaves the config and its backups for the encrypted store. OpenClaw's agent, if you use it, then reaches this server through clawmcp.`;
    if (!(await confirmed(`Encrypt the secrets of ${name}?`, text, "Encrypt"))) return;
    problem?.remove();
    try {
      /** @type {{moved: unknown[], remaining: string[], notes: {message: string}[]}} */
      const { moved, remaining, notes } = await api("POST", "/api/secrets/move", { server: name });
      await refresh();
      const rest = notes
        .map((note) => note.message)
        .concat(remaining.map((file) => `\`${file}\` still holds a secret.`));
      const outcome = `Encrypted ${counted(moved.length, "secret")}`;
      if (rest.length > 0)
        dialog(
          outcome,
          rest.map((message) => notice("warn", message)),
        );
      else toast(outcome);
    } catch (error) {
      problem = row.appendChild(failure(error));
    }
  }

  const cost =
    costBadges.get(name) ??
    h("span", {
      class: "badge",
      hidden: true,
      title: "What its tools take of a model's context, as of the last probe",
    });
  costBadges.set(name, cost);
  const probe = () =>
    openTools(name, refresh, (total) => {
      cost.textContent = costText(total);
      cost.hidden = false;
    });

  const toggle = h("input", {
    type: "checkbox",
    role: "switch",
    id: idOf("switch"),
    checked: enabled,
    "aria-label": `Enable ${name}`,
  });
  toggle.addEventListener("change", async () => {
    if (!(await change("switch", { on: toggle.checked }))) toggle.checked = enabled;
  });
  const isSignedIn = server.authStatus?.state === "authorized";
  // A URL comes after its transport, which has a badge.
  const launch = server.transport === "stdio" ? server.launch : server.launch?.replace(/^\S+ /, "");
  const hasOwnSignIn = server.authStatus !== undefined && server.authStatus.source !== "auth-profile";

  return fill(
    row,
    toggle,
    h(
      "div",
      { class: "about" },
      h("h2", {}, name),
      launch && h("code", { class: "muted clamp", title: launch }, launch),
      h("div", { class: "hints" }, hints(server), enabled && cost),
    ),
    h(
      "div",
      { class: "actions" },
      hasOwnSignIn && !isSignedIn && button("account", "Sign in", "", () => openLogin(name, refresh)),
      enabled && server.launch !== undefined && button("probe", "Probe", "", probe),
      hasOwnSignIn && isSignedIn && button("account", "Sign out", "quiet", () => change("logout")),
      server.literalSecrets.length > 0 && button("encrypt", "Encrypt", "quiet", encrypt),
      button("edit", "Edit", "quiet", () => editServer(name)),
      button("commands", "Commands", "quiet", () => openCommands(server)),
      button("remove", "Remove", "quiet", remove),
    ),
    server.authStatus?.state === "requires-authorization" &&
      notice("warn", "Its sign-in has ended, or is no longer accepted."),
    server.heldBack && notice("warn", capitalized(server.heldBack)),
    server.confinement?.problem && notice("bad", capitalized(server.confinement.problem)),
    issues.map((issue) => notice("bad", `\`${issue.path}\`: ${issue.message}`)),
  );
}

/** @param {Server} server */
function hints(server) {
  const { transport, toolFilter, confinement, requestTimeoutMs = 0, connectionTimeoutMs = 0 } = server;
  const isSignedIn = server.authStatus?.state === "authorized";
  return [
    !server.enabled && badge("Off"),
    server.issues && badge("Invalid", "bad"),
    !server.issues && !transport && badge("No command or URL", server.enabled ? "warn" : undefined),
    transport && badge(transport, "info"),
    server.auth && !server.authStatus && badge("OAuth for each user"),
    server.authStatus && (isSignedIn ? badge("OAuth: signed in", "good") : badge("OAuth: needs sign-in", "warn")),
    confinement && !confinement.problem && badge(confinement.network ? "Confined" : "Confined, no network", "good"),
    server.isPinned && badge("Pinned", server.heldBack ? "warn" : undefined),
    server.hasHeaders && badge("Headers"),
    server.hasClientCertificate && badge("Client certificate"),
    server.skipsTlsCheck && badge("TLS not verified", "warn"),
    toolFilter?.include && patterns("Only", toolFilter.include),
    toolFilter?.exclude && patterns("Not", toolFilter.exclude),
    transport && badge(`${requestTimeoutMs / 1000} s timeout`, undefined, `${connectionTimeoutMs / 1000} s to connect`),
    server.literalSecrets.length > 0 && badge("Secret in plain text", "warn", server.literalSecrets.join(", ")),
    server.storedSecrets.length > 0 &&
      badge(counted(server.storedSecrets.length, "stored secret"), undefined, server.storedSecrets.join(", ")),
    ...server.unsetVariables.map((variable) => badge(`${variable} is not set`, "warn")),
  ];
}

/**
 * @param {string} text
 * @param {Tone} [tone]
 * @param {string} [title]
 */
function badge(text, tone, title) {
  return h("span", { class: `badge ${tone ?? ""}`, title }, text);
}

/**
 * @param {string} label
 * @param {string[]} list
 */
function patterns(label, list) {
  const more = list.length > PATTERNS_SHOWN ? ` and ${counted(list.length - PATTERNS_SHOWN, "other")}` : "";
  return badge(`${label} ${list.slice(0, PATTERNS_SHOWN).join(", ")}${more}`, undefined, list.join(", "));
}

/** @param {Server} server */
function openCommands({ name, commands }) {
  const items = commands.map((command) => {
    const code = h("code", {}, command);
    const copy = h("button", { type: "button", "aria-live": "polite" }, "Copy");
    copy.addEventListener("click", async () => {
      getSelection()?.selectAllChildren(code);
      copy.textContent = await navigator.clipboard.writeText(command).then(
        () => "Copied",
        () => "Selected",
      );
    });
    copy.addEventListener("blur", () => fill(copy, "Copy"));
    return h("li", {}, code, copy);
  });
  return dialog(`Commands for ${name}`, h("ul", { class: "commands" }, items));
}

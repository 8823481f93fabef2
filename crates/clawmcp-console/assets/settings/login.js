// The dialog that signs in to a server with OAuth.
import { api } from "../api.js";
import { busy, closing, dialog, fill, h, messageOf, notice, toast } from "../dom.js";

/** @import { Server } from "./row.js" */

const POLL_MS = 1000;

/**
 * @param {string} server
 * @param {() => Promise<void>} refresh
 */
export function openLogin(server, refresh) {
  const body = h("div", { class: "stack" }, h("p", { class: "loading" }, "Finding where to sign in…"));
  const problem = h("div");
  const element = dialog(`Sign in to ${server}`, body, problem);
  const signal = closing(element);
  const fail = (/** @type {unknown} */ error) => fill(problem, notice("bad", messageOf(error)));

  async function awaitSignIn() {
    /** @type {{servers: Server[]}} */
    const { servers } = await api("GET", "/api/servers", undefined, signal);
    if (servers.find(({ name }) => name === server)?.authStatus?.state !== "authorized") {
      setTimeout(() => awaitSignIn().catch(fail), POLL_MS);
      return;
    }
    await refresh();
    element.close();
    toast(`Signed in to ${server}`);
  }

  async function begin() {
    const { url, listening } = await api("POST", "/api/servers/login", { server }, signal).finally(() => fill(body));
    const { host, protocol } = new URL(url);
    if (protocol !== "https:" && protocol !== "http:")
      throw new Error("The server's sign-in page is not a web address.");
    const link = h(
      "a",
      { class: "button primary", href: url, target: "_blank", rel: "noreferrer" },
      `Continue at ${host}`,
    );
    const answer = h("input", { class: "mono", required: true, autocomplete: "off", spellcheck: "false" });
    const submit = h("button", {}, "Finish");
    const form = h(
      "form",
      { class: "stack" },
      h("label", { class: "field" }, h("span", {}, "The address that the other tab ends on"), answer),
      h("div", { class: "actions end" }, submit),
    );
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      fill(problem);
      busy(submit, () => api("POST", "/api/servers/login/finish", { server, answer: answer.value }).catch(fail));
    });
    fill(
      body,
      h("p", { class: "muted" }, "Approve the request in a new tab. This dialog closes once you are signed in."),
      link,
      h("details", { open: !listening }, h("summary", {}, "Did the tab end on a page that does not load?"), form),
    );
    link.focus();
    await awaitSignIn();
  }

  begin().catch(fail);
  return element;
}

// The dialog that signs in to a server with OAuth.
import { api } from "../api.js";
import { busy, closing, dialog, fill, h, labelled, toast } from "../dom.js";
import { failure } from "./advice.js";

/** @typedef {{id: string, secret?: string}} Client */

const PLAIN = { class: "mono", autocomplete: "off", spellcheck: "false" };

/**
 * @param {string} server
 * @param {() => Promise<void>} refresh
 */
export function openLogin(server, refresh) {
  const body = h("div", { class: "stack" });
  const problem = h("div");
  const ownClient = clientForm(begin);
  const element = dialog(`Sign in to ${server}`, body, problem, ownClient.element);
  const closed = closing(element);
  let attempt = new AbortController();

  async function signedIn() {
    await refresh();
    if (element.open) toast(`Signed in to ${server}`);
    element.close();
  }

  /** @param {unknown} error */
  function fail(error) {
    const again = h("button", { type: "button", onclick: () => begin() }, "Sign in again");
    fill(problem, failure(error, { client: ownClient.open })).firstElementChild?.append(again);
  }

  /** @param {{client?: Client, asClient?: boolean}} [how] A client is stored, so it is given only once. */
  async function begin(how) {
    attempt.abort();
    attempt = new AbortController();
    const signal = AbortSignal.any([closed, attempt.signal]);
    fill(problem);
    fill(body, h("p", { class: "loading" }, "Finding where to sign in…"));
    try {
      const { url, listening } = await api("POST", "/api/servers/login", { server, ...how }, signal);
      if (url === null) return await signedIn();
      fill(body, approval(url, listening, signal))
        .querySelector("a")
        ?.focus();
      if (!listening) return;
      await api("POST", "/api/servers/login/wait", { server }, signal);
      await signedIn();
    } catch (error) {
      if (signal.aborted) return;
      body.querySelector(".loading")?.remove();
      for (const part of body.querySelectorAll(":scope > :is(p, a)")) part.remove();
      fail(error);
    }
  }

  /**
   * @param {string} url
   * @param {boolean} isListening
   * @param {AbortSignal} signal
   */
  function approval(url, isListening, signal) {
    const { host, protocol } = new URL(url);
    if (protocol !== "https:" && protocol !== "http:")
      throw new Error("The server's sign-in page is not a web address.");
    const answer = h("input", { ...PLAIN, required: true });
    const submit = h("button", {}, "Finish");
    const finish = () => api("POST", "/api/servers/login/finish", { server, answer: answer.value }, signal);
    const form = h(
      "form",
      { class: "stack" },
      labelled("The address that the other tab ends on", answer),
      h("div", { class: "actions end" }, submit),
    );
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      fill(problem);
      busy(submit, () => finish().then(signedIn, fail));
    });
    return [
      h("p", { class: "muted" }, "Approve the request in a new tab. This dialog closes once you are signed in."),
      h("a", { class: "button primary", href: url, target: "_blank", rel: "noreferrer" }, `Continue at ${host}`),
      h("details", { open: !isListening }, h("summary", {}, "Did the tab end on a page that does not load?"), form),
    ];
  }

  begin();
  return element;
}

/**
 * For a client that the user has registered with the provider.
 * @param {(how: {client: Client, asClient: boolean}) => unknown} begin
 */
function clientForm(begin) {
  const id = h("input", { ...PLAIN, required: true });
  const secret = h("input", { ...PLAIN, type: "password", autocomplete: "new-password" });
  const asClient = h("input", { type: "checkbox" });
  const form = h(
    "form",
    { class: "stack" },
    labelled("Client ID", id),
    labelled("Client secret", secret, "A public client has none. It is stored encrypted."),
    h("label", { class: "check" }, asClient, "Sign in as the client itself, with no user"),
    h("div", { class: "actions end" }, h("button", {}, "Use this client")),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    begin({ client: { id: id.value.trim(), secret: secret.value.trim() || undefined }, asClient: asClient.checked });
  });
  const element = h("details", {}, h("summary", {}, "Use a client of your own"), form);
  return {
    element,
    open() {
      element.open = true;
      id.focus();
    },
  };
}

// The form that installs a server from the catalog. A publisher's text is only ever set as text.
import { ApiError, api } from "../api.js";
import { busy, fill, h } from "../dom.js";
import { failure } from "./advice.js";
import { keepFields } from "./drafts.js";

/**
 * @typedef {object} Input
 * @property {string} key
 * @property {string} description
 * @property {boolean} isRequired
 * @property {boolean} isSecret
 * @property {boolean} isRepeated
 * @property {string | null} default
 * @property {string} placeholder
 * @property {string[]} choices
 * @property {string} format
 */
/**
 * @typedef {object} Opened
 * @property {unknown} item
 * @property {{name: string, version: string, description: string, repository: string}} listing
 * @property {string} publisher
 * @property {string} server
 * @property {string} preferred
 * @property {{label: string, inputs: Input[], canBeConfined: boolean}[]} ways
 * @property {string[]} passedOver
 * @property {string | null} confinementObstacle
 */
/** @typedef {{server: string, tools: number | null, needsSignIn: boolean, warning: string | null}} Installed */

const PLAIN = { spellcheck: "false", autocapitalize: "off", autocomplete: "off" };

/**
 * @param {Opened} opened
 * @param {AbortSignal} closed The dialog's.
 * @param {() => void} onBack
 * @param {(installed: Installed) => Promise<void>} onInstalled
 */
export function installForm(opened, closed, onBack, onInstalled) {
  const { item, listing, ways, confinementObstacle } = opened;
  const left = new AbortController();
  const signal = AbortSignal.any([closed, left.signal]);
  const name = h("input", { ...PLAIN, required: true, value: opened.server, "aria-label": "Name" });
  const via = h(
    "select",
    { "aria-label": "Way to run it" },
    ways.map(({ label }) => h("option", { value: label, selected: label === opened.preferred }, label)),
  );
  const confine = h("input", {
    type: "checkbox",
    checked: !confinementObstacle,
    disabled: Boolean(confinementObstacle),
  });
  const confining = h(
    "label",
    { class: "check" },
    confine,
    confinementObstacle
      ? `It cannot be confined, since ${confinementObstacle}`
      : "Confine it, so that it cannot reach my files",
  );
  const inputs = h("div", { class: "stack" });
  const preview = h("div", { class: "stack plan" });
  const outcome = h("div");
  const submit = h("button", { class: "primary" }, "Probe and install");
  /** @type {ReturnType<typeof inputField>[]} */
  let fields = [];
  /** Resolves to whether the latest order could be shown. */
  let shown = Promise.resolve(false);

  const order = () => ({
    item,
    server: name.value,
    via: via.value,
    confine: confine.checked,
    inputs: Object.fromEntries(fields.map(({ input, values }) => [input.key, values()])),
  });

  function showWay() {
    const way = ways[via.selectedIndex];
    fields = way.inputs.map(inputField);
    const [required, optional] = [true, false].map((wanted) =>
      fields.filter(({ input }) => input.isRequired === wanted).map(({ element }) => element),
    );
    fill(
      inputs,
      required,
      optional.length > 0 &&
        h(
          "details",
          {},
          h("summary", {}, `Optional settings (${optional.length})`),
          h("div", { class: "stack" }, optional),
        ),
    );
    confining.hidden = !way.canBeConfined;
  }

  function showPlan() {
    const showing = api("POST", "/api/catalog/plan", order(), signal).then(
      (plan) => {
        if (shown !== showing) return false;
        fill(
          preview,
          h(
            "div",
            { class: "field" },
            h("span", {}, "What will be saved"),
            h("pre", { class: "code" }, [plan.launch, ...plan.settings].join("\n")),
          ),
          plan.warnings.map((/** @type {string} */ warning) =>
            plainNotice(
              "warn",
              warning.replace(/^the |^this |^its /, (word) => word[0].toUpperCase() + word.slice(1)),
            ),
          ),
        );
        return true;
      },
      (error) => {
        if (shown === showing) fill(preview, failure(error));
        return false;
      },
    );
    shown = showing;
  }

  /** @param {boolean} probe */
  async function install(probe) {
    if (!(await shown)) return;
    fill(outcome, probe && h("p", { class: "loading" }, "Connecting. A first download can take a while."));
    try {
      const installed = await api("POST", "/api/catalog/install", { ...order(), probe }, signal);
      discard();
      await onInstalled(installed);
    } catch (error) {
      const anyway = h(
        "button",
        { type: "button", onclick: () => busy(submit, () => install(false)) },
        "Install it anyway",
      );
      const problem = failure(error);
      if (error instanceof ApiError && error.code === "server") problem.append(anyway);
      fill(outcome, problem);
      submit.scrollIntoView({ block: "nearest" });
    }
  }

  const form = h(
    "form",
    { class: "stack" },
    h(
      "div",
      { class: "about" },
      h("h3", { tabindex: -1 }, `${listing.name} ${listing.version}`),
      listing.description && h("p", {}, listing.description),
      h("small", {}, `Published by ${opened.publisher}.`, listing.repository && ` Source: ${listing.repository}`),
    ),
    h("label", { class: "field" }, h("span", {}, "Name"), name),
    h(
      "label",
      { class: "field", hidden: ways.length + opened.passedOver.length < 2 },
      h("span", {}, "Way to run it"),
      via,
      opened.passedOver.map((reason) => h("small", {}, `Not offered: ${reason}`)),
    ),
    inputs,
    confining,
    preview,
    outcome,
    h(
      "div",
      { class: "actions end" },
      h(
        "button",
        {
          type: "button",
          onclick: () => {
            left.abort();
            onBack();
          },
        },
        "Back",
      ),
      submit,
    ),
  );
  form.addEventListener("input", (event) => {
    if (event.target === via) showWay();
    showPlan();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    busy(submit, () => install(true));
  });
  showWay();
  showPlan();
  const discard = keepFields(form, `install/${listing.name}@${listing.version}`);
  return form;
}

/**
 * Unlike `notice`, it takes no backtick for markup, which would hide it.
 * @param {string} tone
 * @param {string} text
 */
function plainNotice(tone, text) {
  return h("div", { class: `notice ${tone}` }, h("p", {}, text));
}

/**
 * A default is never filled in: what is sent is then always the user's own text.
 * @param {Input} input
 */
function inputField(input) {
  const choices = input.choices.length === 0 && input.format === "boolean" ? ["true", "false"] : input.choices;
  const shared = { ...PLAIN, "aria-label": input.key, required: input.isRequired && input.default === null };
  const typed = { ...shared, class: "mono", placeholder: input.default ?? input.placeholder };
  const isList = input.isRepeated && !input.isSecret && choices.length === 0;
  /** @type {HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement} */
  let control = h("input", { ...typed, ...(input.isSecret && { type: "password", autocomplete: "new-password" }) });
  if (isList) control = h("textarea", { ...typed, rows: 2 });
  if (choices.length > 0) {
    const none = h("option", { value: "" }, input.default === null ? "" : `Default (${input.default})`);
    control = h(
      "select",
      shared,
      none,
      choices.map((choice) => h("option", { value: choice }, choice)),
    );
  }
  const help = [input.description, input.isSecret && "Stored encrypted", isList && "One a line"]
    .filter(Boolean)
    .join(" · ");
  return {
    input,
    element: h("label", { class: "field" }, h("span", {}, input.key), control, h("small", {}, help || [])),
    values: () => (isList ? control.value.split("\n") : [control.value]),
  };
}

// The dialogs that probe a server, tick its tools, and try one.
import { api, ApiError } from "../api.js";
import { showResult } from "../blocks.js";
import { busy, closing, counted, dialog, fill, h, messageOf, notice } from "../dom.js";
import { schemaForm } from "../schema-form.js";

/** @import { Schema } from "../schema-form.js" */
/** @typedef {{name: string, description?: unknown, inputSchema?: Schema, annotations?: Record<string, unknown>}} Tool */
/** @typedef {{transport: string, resources: boolean, prompts: boolean, contextCost: Cost, warnings: string[], tools: Probed[]}} Probe */
/** @typedef {{bytes: number, tokens: number}} Cost */
/** @typedef {{on: boolean, forModel: boolean, contextCost: Cost, definition: Tool}} Probed */

/**
 * @param {string} server
 * @param {() => Promise<void>} refresh
 * @param {(cost: Cost) => void} onCost Hears what the offered tools cost, and again when a tick changes it.
 */
export function openTools(server, refresh, onCost) {
  const body = h("div", { class: "stack" });
  const element = dialog(server, body);
  const signal = closing(element);

  async function probe() {
    fill(body, h("p", { class: "loading", role: "status" }, "Connecting…"));
    try {
      /** @type {Probe} */
      const { transport, resources, prompts, contextCost, warnings, tools } = await api(
        "POST",
        "/api/servers/probe",
        { server },
        signal,
      );
      const offers = [counted(tools.length, "tool"), resources && "resources", prompts && "prompts"].filter(Boolean);
      const total = h("p", { "aria-live": "polite" });
      const addCost = (/** @type {Cost} */ { bytes, tokens }, /** @type {number} */ sign) => {
        contextCost.bytes += sign * bytes;
        contextCost.tokens += sign * tokens;
        fill(total, `In a model's context, the offered tools take ${costText(contextCost)}.`);
        onCost(contextCost);
      };
      const switched = (/** @type {Probed} */ probed) => {
        if (probed.forModel) addCost(probed.contextCost, probed.on ? 1 : -1);
        refresh();
      };
      addCost(contextCost, 0);
      fill(
        body,
        notice("good", `Connected over ${transport}: ${offers.join(", ")}.`),
        warnings.map((warning) => notice("warn", warning)),
        total,
        tools.length > 0 && h("small", {}, "Agents are offered the ticked tools. A change is saved at once."),
        h(
          "ul",
          { class: "tools" },
          tools.map((probed) => toolRow(server, probed, switched)),
        ),
      );
    } catch (error) {
      fill(
        body,
        notice("bad", messageOf(error)),
        h("div", { class: "actions end" }, h("button", { type: "button", onclick: probe }, "Try again")),
      );
    }
  }

  probe();
  return element;
}

/** @param {Cost} cost */
export function costText({ bytes, tokens }) {
  return `${bytes.toLocaleString("en")} bytes, about ${tokens.toLocaleString("en")} tokens`;
}

/**
 * @param {string} server
 * @param {Probed} probed
 * @param {(probed: Probed) => void} switched
 */
function toolRow(server, probed, switched) {
  const { on, forModel, contextCost, definition: tool } = probed;
  const box = h("input", { type: "checkbox", checked: on, "aria-label": `Offer ${tool.name}` });
  const attempt = h(
    "button",
    { type: "button", disabled: !on, "aria-label": `Try ${tool.name}`, onclick: () => openCall(server, tool) },
    "Try",
  );
  const row = h(
    "li",
    {},
    h(
      "label",
      { class: "check" },
      box,
      h(
        "span",
        {},
        h("code", {}, tool.name),
        safetyBadge(tool),
        " ",
        h("span", { class: "badge" }, forModel ? costText(contextCost) : "only for its App"),
        h("small", { class: "clamp" }, descriptionOf(tool)),
      ),
    ),
    attempt,
  );
  const failure = h("li");
  box.addEventListener("change", async () => {
    const wanted = box.checked;
    failure.remove();
    try {
      await api("POST", "/api/tools/switch", { server, tool: tool.name, on: wanted });
      if (probed.on !== wanted) switched(Object.assign(probed, { on: wanted }));
    } catch (error) {
      box.checked = !wanted;
      row.after(fill(failure, notice("bad", messageOf(error))));
    }
    attempt.disabled = !box.checked;
  });
  return row;
}

/** @param {Tool} tool */
function safetyBadge({ annotations }) {
  if (annotations?.readOnlyHint === true) return h("span", { class: "badge" }, "read-only");
  return annotations?.destructiveHint === true && h("span", { class: "badge warn" }, "destructive");
}

/** @param {Tool} tool */
function descriptionOf({ description }) {
  return typeof description === "string" ? description : "";
}

/**
 * @param {string} server
 * @param {Tool} tool
 */
function openCall(server, tool) {
  const fields = schemaForm(tool.inputSchema ?? {});
  const submit = h("button", { class: "primary" }, "Run");
  const outcome = h("div", { class: "stack" });
  const form = h(
    "form",
    { class: "stack", novalidate: true },
    fields.element,
    h(
      "div",
      { class: "heading" },
      h("small", {}, "This really calls the tool. Closing the dialog cancels it."),
      submit,
    ),
  );
  const signal = closing(
    dialog(
      tool.name,
      descriptionOf(tool) !== "" && h("p", { class: "description" }, descriptionOf(tool)),
      form,
      outcome,
    ),
  );
  /** @type {HTMLElement | null} */ (form.querySelector("input, select, textarea, button"))?.focus();

  async function run() {
    const value = fields.value();
    if (!value) return;
    fill(outcome);
    const started = performance.now();
    try {
      const result = await api("POST", "/api/tools/call", { server, tool: tool.name, arguments: value }, signal);
      const status = result.isError
        ? notice("bad", "The tool reported an error.")
        : notice("good", `Done in ${Math.round(performance.now() - started)} ms.`);
      fill(outcome, status, showResult(result));
    } catch (error) {
      const isRefused = error instanceof ApiError && error.code === "refused";
      fill(
        outcome,
        isRefused
          ? notice("warn", `Refused, and not sent to the server. ${error.message}`)
          : notice("bad", messageOf(error)),
      );
    }
    outcome.firstElementChild?.scrollIntoView({ block: "center" });
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    busy(submit, run);
  });
}

// The dialog that probes a server, and finds and ticks its tools.
import { api } from "../api.js";
import { busy, closing, counted, dialog, fill, h, notice } from "../dom.js";
import { text } from "../schema-form/schema.js";
import { failure } from "./advice.js";
import { openLogin } from "./login.js";
import { openCall } from "./try.js";

/** @import { Schema } from "../schema-form.js" */
/** @typedef {{name: string, description?: unknown, inputSchema?: Schema, annotations?: Record<string, unknown>}} Tool */
/** @typedef {{transport: string, resources: boolean, prompts: boolean, contextCost: Cost, warnings: string[], tools: Probed[]}} Probe */
/** @typedef {{bytes: number, tokens: number}} Cost */
/** @typedef {{on: boolean, hiddenBy: string | null}} Offer */
/** @typedef {Offer & {forModel: boolean, contextCost: Cost, definition: Tool}} Probed */

const SEARCHABLE_FROM = 8;
/** A longer description is folded. */
const SHORT_DESCRIPTION_CHARS = 120;

/**
 * @param {string} server
 * @param {() => Promise<void>} refresh
 * @param {(cost: Cost) => void} onCost Hears what the offered tools cost, and again when a tick changes it.
 */
export function openTools(server, refresh, onCost) {
  const body = h("div", { class: "stack" });
  const element = dialog(server, body);
  const signal = closing(element);
  const signIn = () => openLogin(server, refresh).addEventListener("close", () => list || probe());
  /** @type {ReturnType<typeof toolList> | undefined} */
  let list;

  async function probe() {
    fill(body, h("p", { class: "loading", role: "status" }, "Connecting…"));
    try {
      /** @type {Probe} */
      const probed = await api("POST", "/api/servers/probe", { server }, signal);
      const { transport, resources, prompts, warnings, tools } = probed;
      const offers = [counted(tools.length, "tool"), resources && "resources", prompts && "prompts"].filter(Boolean);
      list = toolList(server, probed, { refresh, onCost, signIn });
      fill(
        body,
        notice("good", `Connected over ${transport}: ${offers.join(", ")}.`),
        warnings.map((warning) => notice("warn", warning)),
        list.elements,
      );
    } catch (error) {
      const again = h("button", { type: "button", onclick: probe }, "Try again");
      fill(body, failure(error, { signIn }), h("div", { class: "actions end" }, again));
      refresh();
    }
  }

  addEventListener("config-changed", () => list?.follow(), { signal });
  probe();
  return element;
}

/** @param {Cost} cost */
export function costText({ bytes, tokens }) {
  return `${bytes.toLocaleString("en")} bytes, about ${tokens.toLocaleString("en")} tokens`;
}

/**
 * @param {string} server
 * @param {Probe} probe
 * @param {{refresh: () => Promise<void>, onCost: (cost: Cost) => void, signIn: () => unknown}} page
 */
function toolList(server, { tools, contextCost }, { refresh, onCost, signIn }) {
  const total = h("p", { "aria-live": "polite" });
  const tally = h("small", { role: "status" });
  const problem = h("div");
  const search = h("input", {
    type: "search",
    placeholder: "Find a tool",
    "aria-label": "Find a tool",
    oninput: narrow,
  });
  const rows = tools.map((probed) =>
    toolRow(
      probed,
      (on) => turn([probed], on),
      () => openCall(server, probed.definition, signIn),
    ),
  );
  /** Requests go one after another, and only the last one's answer is shown. */
  let latest = Promise.resolve();

  /** @param {() => Promise<unknown>} change */
  function after(change) {
    const own = latest.then(async () => {
      await change().catch((error) => fill(problem, failure(error)));
      if (latest !== own) return;
      const names = tools.map((probed) => probed.definition.name);
      const answer = await api("POST", "/api/tools/offered", { server, tools: names }).catch(() => undefined);
      if (latest === own) show(answer?.tools ?? tools);
    });
    return (latest = own);
  }

  /**
   * @param {Probed[]} chosen
   * @param {boolean} on
   */
  function turn(chosen, on) {
    fill(problem);
    const names = chosen.filter(({ hiddenBy }) => !hiddenBy).map((probed) => probed.definition.name);
    return after(() => api("POST", "/api/tools/switch", { server, tools: names, on })).then(refresh);
  }

  /** @param {Offer[]} offers */
  function show(offers) {
    for (const [index, probed] of tools.entries()) {
      const sign = probed.forModel ? Number(offers[index].on) - Number(probed.on) : 0;
      contextCost.bytes += sign * probed.contextCost.bytes;
      contextCost.tokens += sign * probed.contextCost.tokens;
      Object.assign(probed, offers[index]);
      rows[index].update();
    }
    const cost = `In a model's context, the offered tools take ${costText(contextCost)}.`;
    if (total.textContent !== cost) total.textContent = cost;
    onCost(contextCost);
    narrow();
  }

  function found() {
    const wanted = search.value.toLowerCase().split(/\s+/);
    return tools.filter(({ definition: { name, description } }) => {
      const about = `${name} ${text(description)}`.toLowerCase();
      return wanted.every((word) => about.includes(word));
    });
  }

  function narrow() {
    const shown = new Set(found());
    rows.forEach((row, index) => (row.element.hidden = !shown.has(tools[index])));
    const offered = `${tools.filter(({ on }) => on).length} of ${tools.length} offered`;
    const words = search.value.trim() ? `${offered}; ${shown.size} found` : offered;
    if (tally.textContent !== words) tally.textContent = words;
  }

  /**
   * @param {string} label
   * @param {boolean} on
   */
  function allButton(label, on) {
    const button = h("button", { type: "button", onclick: () => void busy(button, () => turn(found(), on)) }, label);
    return button;
  }

  show(tools);
  search.hidden = tools.length < SEARCHABLE_FROM;
  const items = rows.map((row) => row.element);
  const buttons = h("div", { class: "actions" }, allButton("Tick all", true), allButton("Tick none", false));
  return {
    follow: () => after(async () => {}),
    elements: [
      total,
      tools.length > 0 && h("small", {}, "Agents are offered the ticked tools. A change is saved at once."),
      tools.length > 0 &&
        h("div", { class: "tool-finder" }, search, h("div", { class: "heading" }, tally, buttons), problem),
      h("ul", { class: "tools" }, items),
    ],
  };
}

/**
 * @param {Probed} probed
 * @param {(on: boolean) => unknown} turn
 * @param {() => Promise<void>} call
 */
function toolRow(probed, turn, call) {
  const { forModel, contextCost, definition: tool } = probed;
  const box = h("input", { type: "checkbox", "aria-label": `Offer ${tool.name}` });
  box.addEventListener("change", () => turn(box.checked));
  const attempt = h("button", { type: "button", "aria-label": `Try ${tool.name}` }, "Try");
  attempt.addEventListener("click", () => busy(attempt, call));
  const hidden = h("span", { class: "badge warn" });
  const badges = [
    safetyBadge(tool),
    h("span", { class: "badge" }, forModel ? costText(contextCost) : "only for its App"),
  ];
  const about = h(
    "div",
    { class: "about" },
    h("div", { class: "hints" }, h("label", { class: "check" }, box, h("code", {}, tool.name)), badges, hidden),
    description(text(tool.description)),
  );
  return {
    element: h("li", {}, about, attempt),
    update() {
      box.checked = probed.on;
      box.disabled = probed.hiddenBy !== null;
      attempt.disabled = !probed.on;
      fill(hidden, `hidden by ${probed.hiddenBy}`).hidden = !box.disabled;
    },
  };
}

/** @param {string} words */
function description(words) {
  if (words.length <= SHORT_DESCRIPTION_CHARS) return words !== "" && h("small", {}, words);
  const start = h("summary", {}, `${words.slice(0, SHORT_DESCRIPTION_CHARS)}…`);
  return h("details", {}, start, h("p", { class: "description", tabindex: 0 }, words));
}

/** @param {Tool} tool */
function safetyBadge({ annotations }) {
  if (annotations?.readOnlyHint === true) return h("span", { class: "badge" }, "read-only");
  return annotations?.destructiveHint === true && h("span", { class: "badge warn" }, "destructive");
}

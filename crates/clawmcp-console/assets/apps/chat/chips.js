// What Apps have selected, one chip for each block.
import { dialog, h } from "../../dom.js";
import { showBlock, thumbnail } from "../../blocks.js";

/** @import { Link } from "../link.js" */
/** @import { Selection } from "../messages.js" */
/** @typedef {Selection["content"][number]} Block */

const MAX_LABEL_CHARS = 80;

/**
 * @param {Link} link
 * @param {Selection[]} selections
 * @param {(error: unknown) => void} fail
 */
export function showChips(link, selections, fail) {
  return selections.flatMap(({ server, updateId, content, structuredContent }) => {
    /** @param {number} [index] Without it, the whole selection goes. */
    const detach = (index) => link.request("detach", { updateId, index }).catch(fail);
    const visible = [...content.entries()].filter(([, block]) => isForTheUser(block));
    const groups = Map.groupBy(visible, ([, block]) => words(block._meta?.["openai/group"]?.title) ?? server);
    const shown = [...groups].map(([title, blocks]) =>
      h(
        "ul",
        { class: "chips", "aria-label": `Attached from ${title}` },
        title !== server && h("li", { class: "chip-group" }, title),
        blocks.map(([index, block]) => chip(block, server, () => detach(index))),
      ),
    );
    const hasMore = visible.length < content.length || structuredContent !== null;
    const more = h(
      "small",
      { class: "chat-hidden" },
      `${server} attaches data that only the model sees.`,
      h(
        "button",
        { type: "button", class: "quiet", onclick: () => detach() },
        visible.length > 0 ? "Remove all" : "Remove",
      ),
    );
    return hasMore ? [...shown, more] : shown;
  });
}

/** @param {Block} block */
function isForTheUser(block) {
  const audience = block.annotations?.audience;
  return !Array.isArray(audience) || audience.length === 0 || audience.includes("user");
}

/**
 * @param {Block} block
 * @param {string} server
 * @param {() => void} remove
 */
function chip(block, server, remove) {
  const meta = block._meta ?? {};
  const label =
    [meta["openai/title"], block.title, block.name, block.text, block.uri, block.resource?.uri]
      .map(words)
      .find(Boolean) ?? (block.type === "image" ? "Image" : "Text");
  const picture =
    thumbnail(meta["openai/thumbnail"]) ||
    (block.type === "image" && thumbnail({ src: `data:${block.mimeType};base64,${block.data}` }));
  const inspect = () =>
    dialog(label, h("small", {}, `From ${server}. This goes to the model with your next message.`), showBlock(block));
  return h(
    "li",
    { class: "chip" },
    h(
      "button",
      { type: "button", title: words(meta["openai/description"]) ?? `From ${server}`, onclick: inspect },
      picture,
      h("span", {}, label),
    ),
    h("button", { type: "button", "aria-label": `Remove ${label}`, onclick: remove }, "✕"),
  );
}

/** @param {unknown} value */
function words(value) {
  return typeof value === "string" && value.trim() !== "" ? value.trim().slice(0, MAX_LABEL_CHARS) : undefined;
}

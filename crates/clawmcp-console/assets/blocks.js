// Shows MCP results and content blocks, as text or as the images and sounds that came with them.
import { h } from "./dom.js";

/** @typedef {{uri?: unknown, mimeType?: unknown, text?: unknown, blob?: unknown}} Resource */
/**
 * It comes from a server, so any member may be missing or of the wrong type.
 * @typedef {Resource & {type?: unknown, name?: unknown, data?: unknown, resource?: Resource}} Block
 */
/** @typedef {{content?: unknown, contents?: unknown, isError?: unknown}} Result */

const IMAGE_TYPE = /^image\/(png|jpe?g|gif|webp|avif|bmp|svg\+xml)$/i;
/** A browser lays out more text than this only slowly. */
const MAX_RESULT_CHARS = 200_000;

/**
 * The result of a tool's call or of a resource's reading: each block, and then its JSON. Long text is cut.
 * @param {Result} result
 */
export function showResult(result) {
  const blocks = [
    ...list(result.content).map((block) => blockElement(block, cutText)),
    ...list(result.contents).map((resource) => resourceElement(resource, cutText)),
  ];
  return [
    ...blocks,
    h(
      "details",
      { open: blocks.length === 0 },
      h("summary", {}, "The whole result"),
      cutText(JSON.stringify(result, null, 2)),
    ),
  ];
}

/**
 * One content block. Nothing is cut, since the user may be asked to approve it.
 * @param {Block} block
 */
export function showBlock(block) {
  return blockElement(block, wholeText);
}

/** @param {Resource} resource */
export function showResource(resource) {
  return resourceElement(resource, wholeText);
}

/**
 * Only `data:` images are shown, since any other would tell its host that the page is open.
 * @param {any} icon An object with `src`.
 */
export function thumbnail(icon) {
  return (
    typeof icon?.src === "string" &&
    icon.src.startsWith("data:image/") &&
    h("img", { class: "thumbnail", src: icon.src, alt: "" })
  );
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1024 * 1024 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / 1024 / 1024).toFixed(1)} MiB`;
}

/**
 * @param {Block | null} block
 * @param {typeof wholeText} text
 */
function blockElement(block, text) {
  switch (block?.type) {
    case "text":
      return text(String(block.text));
    case "image":
      return binary(block.data, block.mimeType, "Image");
    case "audio":
      return h("audio", { controls: true, "aria-label": "Sound", src: `data:${block.mimeType};base64,${block.data}` });
    case "resource_link":
      return h("p", {}, "Link: ", h("code", {}, [block.name, block.uri].filter(Boolean).join(" · ")));
    case "resource":
      return resourceElement(block.resource, text);
    default:
      return text(JSON.stringify(block ?? null, null, 2));
  }
}

/**
 * @param {Resource | null | undefined} resource
 * @param {typeof wholeText} text
 */
function resourceElement(resource, text) {
  const name = String(resource?.uri ?? "Resource");
  const body =
    typeof resource?.text === "string" ? text(resource.text) : binary(resource?.blob, resource?.mimeType, name);
  return h("div", {}, h("small", {}, name), body);
}

/**
 * @param {unknown} value
 * @returns {(Block | null)[]}
 */
function list(value) {
  return Array.isArray(value) ? value : [];
}

/** @param {string} text */
function wholeText(text) {
  return h("pre", { class: "code" }, text);
}

/** @param {string} text */
function cutText(text) {
  const cut = text.length > MAX_RESULT_CHARS && "\n… cut here; `clawmcp call` prints all of it";
  return h("pre", { class: "code result", tabindex: 0 }, text.slice(0, MAX_RESULT_CHARS), cut);
}

/**
 * @param {unknown} base64
 * @param {unknown} type
 * @param {string} name
 */
function binary(base64, type, name) {
  if (IMAGE_TYPE.test(String(type)))
    return h("img", { class: "block-image", src: `data:${type};base64,${base64}`, alt: name });
  return h("p", {}, `${size(Math.floor(String(base64 ?? "").length * 0.75))} of ${type ?? "binary data"}`);
}

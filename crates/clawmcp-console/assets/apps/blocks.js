// Shows MCP content blocks in full, as text or as an image that came with them.
import { h } from "../dom.js";

const IMAGE_TYPE = /^image\/(png|jpeg|gif|webp|avif|svg\+xml)$/;

/** @param {any} block */
export function showBlock(block) {
  if (block?.type === "text") return h("pre", { class: "code" }, String(block.text));
  if (block?.type === "image") return binary(block.data, block.mimeType, "Image");
  if (block?.type === "resource_link") return h("p", {}, "Link: ", h("code", {}, [block.name, block.uri].filter(Boolean).join(" · ")));
  return showResource(block?.resource);
}

/** @param {any} resource */
export function showResource(resource) {
  const name = String(resource?.uri ?? "Resource");
  const body = typeof resource?.text === "string" ? h("pre", { class: "code" }, resource.text) : binary(resource?.blob, resource?.mimeType, name);
  return h("div", {}, h("small", {}, name), body);
}

/**
 * Only `data:` images are shown, since any other would tell its host that the page is open.
 * @param {any} icon An object with `src`.
 */
export function thumbnail(icon) {
  return typeof icon?.src === "string" && icon.src.startsWith("data:image/") && h("img", { class: "thumbnail", src: icon.src, alt: "" });
}

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1024 * 1024 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / 1024 / 1024).toFixed(1)} MiB`;
}

/**
 * @param {unknown} base64
 * @param {unknown} type
 * @param {string} name
 */
function binary(base64, type, name) {
  if (IMAGE_TYPE.test(String(type))) return h("img", { class: "block-image", src: `data:${type};base64,${base64}`, alt: name });
  return h("p", {}, `${size(Math.floor(String(base64 ?? "").length * 0.75))} of ${type ?? "binary data"}`);
}

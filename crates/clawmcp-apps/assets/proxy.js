// Runs on the sandbox origin. Holds one view in an opaque origin, and relays between it and the page.

const page = decodeURIComponent(document.documentElement.dataset.page ?? "");
const view = document.createElement("iframe");
// With `allow-same-origin`, all Apps would share this origin.
view.sandbox.add("allow-scripts", "allow-forms");
view.title = "App";

/** @param {{method?: unknown} | null} message */
const isOwn = (message) => String(message?.method).startsWith("ui/notifications/sandbox-");

/** Runs first in the view, so that the page can say what the policy has kept from it. */
function reportBlocked() {
  document.currentScript?.remove();
  addEventListener("securitypolicyviolation", ({ blockedURI, effectiveDirective, sample }) => {
    // Zod, which most Apps hold, makes an empty function to learn whether it may, and does without.
    if (blockedURI === "eval" && /^(\(?function anonymous)?(\(\)\{\}\)?)?$/.test(sample.replace(/\n| (?=\{)/g, "")))
      return;
    parent.postMessage({ jsonrpc: "2.0", method: "clawmcp/blocked", params: { blockedURI, effectiveDirective } }, "*");
  });
}

addEventListener("message", ({ source, origin, data }) => {
  if (source === parent && origin === page) {
    if (!isOwn(data)) {
      view.contentWindow?.postMessage(data, "*");
    } else if (data.method === "ui/notifications/sandbox-resource-ready" && !view.isConnected) {
      // A `srcdoc` document needs no doctype to be in standards mode. This file stands in a script tag itself.
      const tag = "script";
      view.srcdoc = `<${tag}>(${reportBlocked})()</${tag}>${data.params.html}`;
      document.body.append(view);
    }
  } else if (source && source === view.contentWindow && !isOwn(data)) {
    parent.postMessage(data, page);
  }
});

parent.postMessage({ jsonrpc: "2.0", method: "ui/notifications/sandbox-proxy-ready", params: {} }, page);

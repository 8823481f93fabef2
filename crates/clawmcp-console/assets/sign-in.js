// The signed-out page, which stands in for whichever page was asked for.
import { signIn } from "./api.js";
import { byId, fill, messageOf, notice } from "./dom.js";

const isOwnAddress = location.pathname === "/sign-in";
const field = /** @type {HTMLInputElement} */ (byId("secret"));

/** @param {string} given A link, its secret, or the token. */
async function enter(given) {
  try {
    await signIn(given.trim().replace(/^.*\/sign-in#/, ""));
    if (isOwnAddress) location.replace("/");
    else location.reload();
  } catch (error) {
    fill(byId("problem"), notice("bad", messageOf(error)));
    byId("sign-in").hidden = false;
  }
}

function followLink() {
  const secret = location.hash.slice(1);
  if (!isOwnAddress || !secret || secret === "main") return;
  history.replaceState(null, "", location.pathname);
  byId("sign-in").hidden = true;
  enter(secret);
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  enter(field.value);
});
addEventListener("hashchange", followLink);
followLink();

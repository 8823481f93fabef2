// What every page has: the navigation, and signing out.
import { signOut } from "./api.js";
import { byId, h, messageOf, notice, toast } from "./dom.js";

document.querySelector(`nav [data-section="${document.body.dataset.section}"]`)?.setAttribute("aria-current", "page");

document.getElementById("sign-out")?.addEventListener("click", ({ detail: clicks }) => {
  // The first click may have hidden the approvals, which lie over this button.
  if (clicks > 1) return;
  signOut().then(
    () => location.assign("/sign-in"),
    (error) => toast(messageOf(error)),
  );
});

// The page stays as it is, since it may hold unsaved work.
addEventListener("signed-out", () => {
  if (document.getElementById("signed-out")) return;
  const link = h(
    "a",
    { class: "button", href: "/sign-in", target: "_blank", onclick: () => banner.remove() },
    "Sign in",
  );
  const banner = notice("warn", "You are signed out. Sign in again in another tab, and then carry on here.", link);
  banner.id = "signed-out";
  byId("main").prepend(banner);
});

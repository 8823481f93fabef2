// The second half of "Save & Publish".
import { api } from "../api.js";
import { confirmed, h, messageOf, notice } from "../dom.js";
import { failure } from "./advice.js";

/**
 * Applies the saved section to the Gateway, and says how that went.
 * @param {string[]} remove Servers that only the Gateway has, and that it may lose.
 * @returns {Promise<HTMLElement>}
 */
export async function publish(remove = []) {
  try {
    const { state, gateway, servers, issues } = await api("POST", "/api/publish", { remove });
    const subject = `the Gateway at \`${gateway}\``;
    switch (state) {
      case "live":
        return notice("good", `Saved, and live on ${subject}.`);
      case "needs-restart":
        return notice(
          "warn",
          `Saved and published, but ${subject} needs a restart to use it. Unless it restarts by itself, run \`openclaw gateway restart\`.`,
        );
      case "invalid":
        return notice("bad", `Saved, but ${subject} finds its config invalid:\n${issues.join("\n")}`);
      case "would-remove": {
        const question = `The Gateway has servers that this config lacks: ${servers.join(", ")}. Publishing removes them there.`;
        return (await confirmed("Remove servers from the Gateway?", question, "Remove and publish"))
          ? publish(servers)
          : notice("info", "Saved, and not published.");
      }
      default:
        return notice(
          "warn",
          `Saved, but ${subject} has not noticed the change to its file. Run \`openclaw gateway restart\`.`,
        );
    }
  } catch (error) {
    const problem = failure(`Saved, but publishing failed: ${messageOf(error)}`);
    const again = async () => {
      const waiting = waitingNotice();
      problem.replaceWith(waiting);
      waiting.replaceWith(await publish(remove));
    };
    problem.append(h("button", { type: "button", onclick: again }, "Publish again"));
    return problem;
  }
}

export function waitingNotice() {
  return h("p", { class: "loading", role: "status" }, "Saved. Waiting for the Gateway…");
}

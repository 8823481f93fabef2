// Failures, with the page's own controls in the place of the commands and flags that they advise.
import { h, messageOf, notice } from "../dom.js";

/** @typedef {"signIn" | "client" | "oauth"} Remedy */

/** @type {[RegExp, string, Remedy?][]} */
const REWORDINGS = [
  [/then run `clawmcp login .*? --client-id ID`/, "then enter it under “Use a client of your own”", "client"],
  [/try --client-credentials/, "tick “Sign in as the client itself”", "client"],
  [/need --client-id and --client-secret-file/, "need a client ID and its secret", "client"],
  [/run `clawmcp login .*?`/, "sign in to it", "signIn"],
  [/for OAuth give `add` or `configure` the flag `--auth oauth`/, "sign in with OAuth", "oauth"],
  [/run `clawmcp configure .*? --auth oauth`/, 'give it `auth: "oauth"` in the editor'],
  [/give --allow-read the directory/, "give its `clawmcp.confine.read` the directory"],
  [/^-: the server has no name; give --server NAME/, "The JSON does not name the server, so enter a name."],
  [/^-: /, "The JSON cannot be used: "],
  [/pass the secret with --token-file or --password-file/, "start the console with `--gateway-token-file`"],
  [/give its SHA-256 with --tls-fingerprint, or in/, "give its SHA-256 in"],
];
const LABELS = { signIn: "Sign in", client: "Enter a client", oauth: "Use OAuth" };

/**
 * @param {unknown} error An error, or its message.
 * @param {Partial<Record<Remedy, () => unknown>>} [remedies] What the button does for each kind of advice.
 */
export function failure(error, remedies = {}) {
  const message = messageOf(error);
  const [pattern = "", words = "", remedy] = REWORDINGS.find(([pattern]) => pattern.test(message)) ?? [];
  const onclick = remedy && remedies[remedy];
  const button = remedy && onclick && h("button", { type: "button", onclick }, LABELS[remedy]);
  return notice("bad", message.replace(pattern, words), button);
}

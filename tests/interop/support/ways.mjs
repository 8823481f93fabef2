// The three ways from a client to its servers.
export const WAYS = ["directly", "connect", "hub"];

/** The entry that starts `clawmcp` with `args`. */
export const clawmcpEntry = (...args) => ({ command: process.env.CLAWMCP_BIN, args });

/** Saves an entry with `add`, which probes it and so fills the cache. */
export function add(home, name, { url, command, args = [], env = {} }) {
  const local = [
    `--command=${command}`,
    ...args.map((arg) => `--arg=${arg}`),
    ...Object.entries(env).map((pair) => `--env=${pair.join("=")}`),
  ];
  return home.clawmcp("add", name, ...(url ? ["--url", url] : local));
}

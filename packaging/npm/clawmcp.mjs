#!/usr/bin/env node
// Starts the native program from this platform's package. The entries that it writes for agents
// start it directly, so this runs only for commands that a person types.
import { spawn } from "node:child_process";
import { createRequire } from "node:module";

const isWindows = process.platform === "win32";
const platformPackage = `@clawmcp/${process.platform}-${process.arch}`;

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(1);
}

/** @returns {string} */
function findProgram() {
  try {
    const file = isWindows ? "clawmcp.exe" : "clawmcp";
    return createRequire(import.meta.url).resolve(`${platformPackage}/${file}`);
  } catch {
    return fail(
      `${platformPackage}, which holds the program, is not installed\n\n` +
        "hint: install clawmcp again without --omit=optional. There are packages for Linux with " +
        "glibc, macOS and Windows, on x64 and arm64. Elsewhere, build it with Cargo.",
    );
  }
}

const program = findProgram();
// From Node 22.15, the program takes our place, so that even SIGKILL reaches it.
if (!isWindows) process.execve?.(program, [program, ...process.argv.slice(2)], process.env);
const child = spawn(program, process.argv.slice(2), { stdio: "inherit" });
child.on("error", (error) => fail(`could not start ${program}: ${error.message}`));

for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  // Windows gives the child its own Ctrl-C, and `kill` there would end it without a clean-up.
  process.on(signal, () => isWindows || child.kill(signal));
}
child.on("exit", (code, signal) => {
  if (signal) {
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  }
  process.exit(code ?? 1);
});

// Stand-ins for the npm registry and PyPI, which serve the real packages that are on this disk.
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import path from "node:path";
import { promisify } from "node:util";

const ROOT = path.join(import.meta.dirname, "..");
export const VENV = path.join(ROOT, "../venv");
const DOWNLOADS = path.join(VENV, "packages");

/** Each npm package, with a function that gives its archive. */
function npmPackages() {
  const installed = Object.keys(JSON.parse(fs.readFileSync(path.join(ROOT, "package-lock.json"))).packages)
    .map((place) => path.join(ROOT, place))
    .filter((directory) => fs.existsSync(path.join(directory, "package.json")))
    .map((directory) => ({
      manifest: JSON.parse(fs.readFileSync(path.join(directory, "package.json"))),
      archive: async () => {
        const words = ["-cf", "-", "--exclude=node_modules", "-C", path.dirname(directory), path.basename(directory)];
        return (await promisify(execFile)("tar", words, { encoding: "buffer", maxBuffer: Infinity })).stdout;
      },
    }));
  const downloaded = fs
    .readdirSync(DOWNLOADS)
    .filter((name) => name.endsWith(".tgz"))
    .map((name) => path.join(DOWNLOADS, name))
    .map((file) => ({
      manifest: JSON.parse(execFileSync("tar", ["-xOf", file, "package/package.json"])),
      archive: () => fs.readFileSync(file),
    }));
  return [...installed, ...downloaded];
}

/** Starts both on one port, and gives their addresses and `close`. */
export async function servePackages() {
  const packages = npmPackages();
  const wheels = fs.readdirSync(DOWNLOADS).filter((name) => name.endsWith(".whl"));
  const normalized = (name) => name.toLowerCase().replace(/[-_.]+/g, "_");
  const routes = {
    npm(name) {
      const versions = packages.flatMap(({ manifest }, index) =>
        manifest.name === name
          ? [[manifest.version, { ...manifest, dist: { tarball: `${origin}/archive/${index}.tgz` } }]]
          : [],
      );
      return ["application/json", JSON.stringify({ name, "dist-tags": {}, versions: Object.fromEntries(versions) })];
    },
    archive: async (name) => ["application/octet-stream", await packages[parseInt(name)].archive()],
    simple(name) {
      const own = wheels.filter((wheel) => normalized(wheel.split("-")[0]) === normalized(name.replace(/\/$/, "")));
      return ["text/html", own.map((wheel) => `<a href="/wheel/${wheel}">${wheel}</a>`).join("\n")];
    },
    wheel: (name) => ["application/octet-stream", fs.readFileSync(path.join(DOWNLOADS, path.basename(name)))],
  };
  const server = http.createServer(async (request, response) => {
    const [, route, name] = /^\/(\w+)\/(.*)$/.exec(decodeURIComponent(request.url));
    // npm posts its packages to ask for advisories.
    const [type, body] = request.method === "POST" ? ["application/json", "{}"] : await routes[route](name);
    response.writeHead(200, { "content-type": type }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { npm: `${origin}/npm/`, pypi: `${origin}/simple/`, close: () => server.close() };
}

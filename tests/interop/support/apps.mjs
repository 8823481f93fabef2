// What tests of the Apps page share.
import { once } from "node:events";
import http from "node:http";

/** A loopback listener for as long as the test `t` lasts. It answers anyone, and notes each path in `asked`. */
export async function listen(t) {
  const asked = [];
  const server = http.createServer((request, response) => {
    asked.push(request.url);
    response.writeHead(200, { "access-control-allow-origin": "*" }).end("reached");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { port, origin: `http://127.0.0.1:${port}`, asked };
}

/** A config with Apps on. Its Gateway is a listener of the test's own, which never lets it in. */
export async function appsConfig(t, servers) {
  const { port } = await listen(t);
  return JSON.stringify({ gateway: { port }, mcp: { apps: { enabled: true }, servers } });
}

export const button = (scope, name) => scope.getByRole("button", { name, exact: true });

/** The launcher's row for a server's App. */
export const launcherRow = (page, server, title = "") =>
  page
    .locator("#apps button")
    .filter({ has: page.getByText(server, { exact: true }), hasText: title })
    .first();

/** The App's own frame, once it has finished its handshake. `other` is the address of a view that is being left. */
export async function shownApp(page, other) {
  await page.waitForURL(({ hash, href }) => hash.startsWith("#view=") && href !== other);
  const id = new URL(page.url()).hash.slice("#view=".length);
  const proxy = await page.locator(`.view[data-view="${id}"][data-ready] iframe`).elementHandle();
  return (await proxy.contentFrame()).childFrames()[0];
}

/** Opens an App that needs neither arguments nor approval. */
export async function openApp(page, server, title) {
  const before = page.url();
  await launcherRow(page, server, title).click();
  return shownApp(page, before);
}

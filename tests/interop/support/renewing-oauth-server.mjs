// An MCP server with its own authorization server, whose access tokens a test can end. Each refresh token works once.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

/** Runs for the length of the test `t`. Its tool `whoami` tells which token it was called with, and the `X-Team` header. */
export async function serveRenewing(t, { port = 0, refreshToken } = {}) {
  const state = { grants: [], access: undefined, secret: refreshToken };
  const rules = { denies: false, registers: true };
  const listener = http.createServer(async (request, response) => {
    const json = (status, value, headers) =>
      response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));
    const { pathname, searchParams } = new URL(request.url, origin);
    switch (pathname) {
      case "/.well-known/oauth-protected-resource/mcp":
        return json(200, { resource: `${origin}/mcp`, authorization_servers: [origin] });
      case "/.well-known/oauth-authorization-server":
        return json(200, {
          issuer: origin,
          authorization_endpoint: `${origin}/authorize`,
          token_endpoint: `${origin}/token`,
          registration_endpoint: rules.registers ? `${origin}/register` : undefined,
          response_types_supported: ["code"],
          code_challenge_methods_supported: ["S256"],
          token_endpoint_auth_methods_supported: ["none"],
        });
      case "/register":
        return json(201, { ...JSON.parse(await text(request)), client_id: "client" });
      case "/authorize": {
        const answer = new URLSearchParams({
          ...(rules.denies ? { error: "access_denied" } : { code: (state.secret = randomUUID()) }),
          state: searchParams.get("state"),
        });
        return json(302, {}, { location: `${searchParams.get("redirect_uri")}?${answer}` });
      }
      case "/token": {
        const form = new URLSearchParams(await text(request));
        if ((form.get("code") ?? form.get("refresh_token")) !== state.secret)
          return json(400, { error: "invalid_grant" });
        state.grants.push(form.get("grant_type"));
        [state.access, state.secret] = [randomUUID(), randomUUID()];
        return json(200, {
          access_token: state.access,
          refresh_token: state.secret,
          token_type: "Bearer",
          expires_in: 3600,
        });
      }
      case "/mcp": {
        if (request.headers.authorization !== `Bearer ${state.access}`)
          return json(401, {}, { "www-authenticate": 'Bearer error="invalid_token"' });
        if (request.method !== "POST") return json(405, {});
        const server = new McpServer({ name: "renewing", version: "1" });
        server.registerTool("whoami", {}, () => ({
          content: [{ type: "text", text: `token ${state.grants.length} of team ${request.headers["x-team"]}` }],
        }));
        const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
        await server.connect(transport);
        return transport.handleRequest(request, response);
      }
      default:
        return json(404, {});
    }
  });
  await once(listener.listen(port, "127.0.0.1"), "listening");
  t.after(() => listener.close().closeAllConnections());
  const origin = `http://127.0.0.1:${listener.address().port}`;
  return {
    url: `${origin}/mcp`,
    grants: state.grants,
    rules,
    refreshToken: () => state.secret,
    endAccessToken: () => (state.access = randomUUID()),
    revoke: () => (state.access = state.secret = randomUUID()),
  };
}

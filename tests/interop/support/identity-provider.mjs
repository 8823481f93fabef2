// The real oidc-provider, with a sign-in page that lets in whoever the "browser" says it is.
import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import http from "node:http";

import Provider from "oidc-provider";

const SCOPE = "mcp";

/** `groups` has each person's. `rotate` makes a new key sign. */
export async function startProvider(t, groups) {
  const server = http.createServer().listen(0, "127.0.0.1");
  t.after(() => server.close().closeAllConnections());
  await once(server, "listening");
  const keys = [];
  let provider;
  const self = {
    issuer: `http://127.0.0.1:${server.address().port}`,
    rotate() {
      const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
      keys.unshift({ ...privateKey.export({ format: "jwk" }), kid: randomUUID() });
      provider = new Provider(self.issuer, {
        jwks: { keys: [...keys] },
        cookies: { keys: ["only for this test"] },
        scopes: ["openid", "offline_access", SCOPE],
        findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
        extraTokenClaims: (_, { accountId }) => ({ groups: groups[accountId], email: `${accountId}@example.com` }),
        issueRefreshToken: () => true,
        features: {
          devInteractions: { enabled: false },
          registration: { enabled: true },
          resourceIndicators: {
            useGrantedResource: () => true,
            getResourceServerInfo: (_, audience) => ({ audience, scope: SCOPE, accessTokenFormat: "jwt" }),
          },
        },
        ttl: { AccessToken: 3600, Grant: 3600, Interaction: 3600, RefreshToken: 3600, Session: 3600 },
      });
    },
  };
  self.rotate();
  server.on("request", async (request, response) => {
    if (!request.url.startsWith("/interaction/")) return provider.callback()(request, response);
    const { params } = await provider.interactionDetails(request, response);
    const accountId = request.headers["x-person"];
    const grant = new provider.Grant({ accountId, clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grant.addResourceScope(params.resource, SCOPE);
    const consent = { grantId: await grant.save() };
    await provider.interactionFinished(request, response, { login: { accountId }, consent });
  });
  return self;
}

/** Follows an authorization URL as `person`, and gives the URL that leaves the provider. */
export async function signIn(url, person) {
  const [cookies, { origin }] = [new Map(), new URL(url)];
  for (url = new URL(url); url.origin === origin;) {
    const headers = { "x-person": person, cookie: [...cookies.values()].join("; ") };
    const response = await fetch(url, { headers, redirect: "manual" });
    assert.ok(response.headers.has("location"), `${response.status} ${await response.text()}`);
    for (const [cookie] of response.headers.getSetCookie().map((text) => text.split(";"))) {
      cookies.set(cookie.split("=")[0], cookie);
    }
    url = new URL(response.headers.get("location"), url);
  }
  return url;
}

/** What the official SDK's clients keep of a sign-in. `authorizationUrl` is where they would send the browser. */
export function credentialStore() {
  const [kept, redirectUrl] = [{}, "http://127.0.0.1:1/callback"];
  return {
    redirectUrl,
    clientMetadata: {
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      token_endpoint_auth_method: "none",
    },
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
    redirectToAuthorization(url) {
      this.authorizationUrl = url;
    },
  };
}

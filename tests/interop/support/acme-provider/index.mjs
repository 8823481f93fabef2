// An OpenClaw plugin: a model provider with OAuth and usage reports, whose token endpoint is local.
import { upsertAuthProfileWithLock } from "openclaw/plugin-sdk/provider-auth";

export default {
  id: "acme",
  register(api) {
    api.registerProvider({
      id: "acme",
      label: "Acme",
      auth: [],
      async refreshOAuth(credential) {
        const body = new URLSearchParams({ grant_type: "refresh_token", refresh_token: credential.refresh });
        const response = await fetch(api.pluginConfig.tokenUrl, { method: "POST", body });
        if (!response.ok) throw new Error("invalid_grant");
        const tokens = await response.json();
        return { ...credential, access: tokens.access_token, expires: Date.now() + tokens.expires_in * 1000 };
      },
      resolveUsageAuth: (context) => context.resolveOAuthToken(),
      fetchUsageSnapshot: () => ({ provider: "acme", displayName: "Acme", windows: [] }),
    });
    // `openclaw models auth login` needs a terminal.
    api.registerGatewayMethod("acme.storeProfile", async ({ params, respond }) => {
      respond(true, { stored: Boolean(await upsertAuthProfileWithLock(params)) });
    });
  },
};

# Three replicas, PostgreSQL and nginx on one machine. docs/guides/team.md explains it.
#
# Put openclaw.json (the servers), nginx.conf, mcp.pem and mcp.key beside it, and give
# POSTGRES_PASSWORD and CLAWMCP_STORE_KEY in .env. `openssl rand -hex 32` makes each.
name: clawmcp

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: clawmcp
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?give it in .env}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, clawmcp]
      interval: 2s
      retries: 30

  hub:
    image: clawmcp
    pull_policy: never
    restart: unless-stopped
    init: true
    deploy: { replicas: 3 }
    depends_on:
      database: { condition: service_healthy }
    command:
      - hub
      - --http=0.0.0.0:18800
      - --metrics=0.0.0.0:18801
      - --origin=https://mcp.example.com
      - --oidc-issuer=https://id.example.com
      - --oidc-user-claim=email
    environment:
      CLAWMCP_STORE: postgres://clawmcp:${POSTGRES_PASSWORD}@database/clawmcp?sslmode=disable
      CLAWMCP_STORE_KEY: ${CLAWMCP_STORE_KEY:?give it in .env}
      OPENCLAW_CONFIG_PATH: /etc/clawmcp/openclaw.json
    volumes: [./openclaw.json:/etc/clawmcp/openclaw.json:ro]
    # Longer than --drain, and then the servers' own ends.
    stop_grace_period: 30s

  proxy:
    image: nginx:1.28
    restart: unless-stopped
    depends_on: [hub]
    ports: ["443:443"]
    volumes:
      # The site of docs/guides/team.md, with `server hub:18800;` as its only upstream line.
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ./mcp.pem:/etc/ssl/private/mcp.pem:ro
      - ./mcp.key:/etc/ssl/private/mcp.key:ro

volumes:
  database:

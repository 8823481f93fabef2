# The build context is target/dist/image, which `cargo xtask dist` lays out: see docs/install.md.

FROM scratch AS product
# clawmcp, the shared libraries that it loads, and a CA bundle.
COPY root/ /
COPY --chown=65532:65532 home/ /home/
USER 65532:65532
ENV HOME=/home/clawmcp TMPDIR=/home/clawmcp
WORKDIR /home/clawmcp
ENTRYPOINT ["/clawmcp"]

FROM product AS smoke
COPY smoke/ /
ENTRYPOINT ["/smoke", "--unprivileged", "/clawmcp"]

# With Node and uv, for servers that `npx` or `uvx` starts.
FROM docker.io/library/node:24-slim AS runtimes
COPY --from=ghcr.io/astral-sh/uv:0.12 /uv /uvx /usr/local/bin/
COPY root/clawmcp /
COPY root/etc/ssl/ /etc/ssl/
COPY --chown=65532:65532 home/ /home/
USER 65532:65532
ENV HOME=/home/clawmcp
WORKDIR /home/clawmcp
ENTRYPOINT ["/clawmcp"]

# Last, so that a build without --target gives the product alone.
FROM product

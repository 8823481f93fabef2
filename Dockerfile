# The build context is target/image, which `cargo xtask smoke` lays out: see docs/development.md.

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

# Last, so that a build without --target gives the product alone.
FROM product

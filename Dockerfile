# The binary links to glibc, so the runtime's must be no older than the builder's.
# The runtime image must also have libgcc and CA roots. Time zones are compiled in.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:nonroot

# Nearly all of the build time is here, in a layer that only Cargo.toml and Cargo.lock invalidate.
FROM ${BUILD_IMAGE} AS dependencies
WORKDIR /build
COPY Cargo.toml Cargo.lock ./
RUN mkdir src \
 && echo 'fn main() {}' > src/main.rs \
 && cargo build --release --locked \
 && cargo clean --release --package forecourt \
 && rm -r src

FROM dependencies AS build
COPY src src
RUN cargo build --release --locked

FROM ${RUNTIME_IMAGE} AS runtime
LABEL org.opencontainers.image.title="forecourt" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /build/target/release/forecourt /usr/local/bin/forecourt
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
# The one place that forecourt needs to write. With a read-only root, mount a volume here.
WORKDIR /tmp
ENTRYPOINT ["/usr/local/bin/forecourt"]
CMD ["--help"]

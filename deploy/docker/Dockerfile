# Build it at the top of a clone:            docker build -f deploy/docker/Dockerfile -t gale .
# Or at the top of an unpacked release: add  --build-arg GALE_FROM=archive
#
# Debian keeps only the latest version of each package, so a pinned one would soon be gone.
# hadolint global ignore=DL3008
ARG GALE_FROM=source

FROM rust:1.95-trixie AS source
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libprotobuf-dev protobuf-compiler \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --profile lto --locked --bin gale && cp target/lto/gale /gale

FROM scratch AS archive
COPY bin/gale /gale

# hadolint ignore=DL3006
FROM ${GALE_FROM} AS built

FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl libssl3t64 python3 python3-venv tini \
    && rm -rf /var/lib/apt/lists/*
# A new volume takes the owner of the folder that it is mounted on.
RUN groupadd --gid 10001 gale \
    && useradd --uid 10001 --gid gale --home-dir /var/lib/gale --no-log-init gale \
    && install -d -o gale -g gale /var/lib/gale /var/lib/gale-state /etc/gale/credentials /mnt/daemon /mnt/etcd
COPY --from=built /gale /usr/bin/gale
COPY --chmod=755 deploy/docker/keep-supervisor.sh /usr/bin/gale-keep-supervisor
ENV STORM_CONF_DIR=/etc/gale
USER 10001:10001
WORKDIR /var/lib/gale
EXPOSE 3772 3773 3774 6627 6628 6700-6703 8080
# tini reaps the workers of a supervisor that has been restarted, and their children.
ENTRYPOINT ["tini", "--"]
CMD ["gale", "--help"]

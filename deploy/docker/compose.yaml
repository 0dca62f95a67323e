# A cluster on one machine, with TLS throughout. docs/deploy.md says how to use it.
name: gale

x-confined: &confined
  user: "10001:10001"
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# `init` builds the image. Its name is in no registry.
x-gale: &gale
  <<: *confined
  image: gale
  pull_policy: never

x-settings: &settings ./storm.yaml:/etc/gale/storm.yaml:ro
x-credentials: &credentials daemon-credentials:/etc/gale/credentials:ro
x-pace: &pace {interval: 10s, timeout: 10s, start_period: 30s}

x-daemon: &daemon
  <<: *gale
  restart: unless-stopped
  ulimits: {nofile: 65536}
  depends_on:
    etcd: {condition: service_healthy}

x-nimbus: &nimbus
  <<: *daemon
  command: [gale, nimbus]
  healthcheck: {<<: *pace, test: [CMD, gale, health, nimbus]}

x-supervisor: &supervisor
  <<: *daemon
  command: [gale-keep-supervisor]
  healthcheck: {<<: *pace, test: [CMD, gale, health, supervisor]}

services:
  # Makes or renews the credentials, and hands each role its own. Topologies never see the authority or an admin's.
  init:
    <<: *gale
    pull_policy: build
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
      args: [GALE_FROM]
    network_mode: none
    command:
      - sh
      - -ec
      - |
        cd /etc/gale/credentials
        gale init .
        cp daemon /mnt/daemon/
        cp etcd-etcd/*.pem /mnt/etcd/
    volumes:
      - *settings
      - all-credentials:/etc/gale/credentials
      - daemon-credentials:/mnt/daemon
      - etcd:/mnt/etcd

  etcd:
    <<: *confined
    image: gcr.io/etcd-development/etcd:v3.5.21
    restart: unless-stopped
    depends_on:
      init: {condition: service_completed_successfully}
    command:
      - etcd
      - --data-dir=/etcd/data
      - --auto-compaction-retention=1
      - --listen-client-urls=https://0.0.0.0:2379
      - --advertise-client-urls=https://etcd:2379
      - --client-cert-auth
      - --trusted-ca-file=/etcd/ca.pem
      - --cert-file=/etcd/cert.pem
      - --key-file=/etcd/key.pem
    environment:
      ETCDCTL_ENDPOINTS: https://etcd:2379
      ETCDCTL_CACERT: /etcd/ca.pem
      ETCDCTL_CERT: /etcd/cert.pem
      ETCDCTL_KEY: /etcd/key.pem
    healthcheck: {<<: *pace, test: [CMD, etcdctl, endpoint, health]}
    volumes: ["etcd:/etcd:nocopy"]

  nimbus1:
    <<: *nimbus
    hostname: nimbus1
    volumes: [*settings, *credentials, "nimbus1:/var/lib/gale"]

  nimbus2:
    <<: *nimbus
    hostname: nimbus2
    volumes: [*settings, *credentials, "nimbus2:/var/lib/gale"]

  supervisor1:
    <<: *supervisor
    hostname: supervisor1
    volumes: [*settings, *credentials, "supervisor1:/var/lib/gale", "state:/var/lib/gale-state"]

  supervisor2:
    <<: *supervisor
    hostname: supervisor2
    volumes: [*settings, *credentials, "supervisor2:/var/lib/gale", "state:/var/lib/gale-state"]

  ui:
    <<: *daemon
    hostname: ui
    volumes: [*settings, *credentials, "ui:/var/lib/gale"]
    command: [gale, ui]
    healthcheck: {<<: *pace, test: [CMD, curl, --fail, --silent, --insecure, --output, /dev/null, "https://localhost:8080/"]}
    ports: ["127.0.0.1:8080:8080"]

  drpc:
    <<: *daemon
    hostname: drpc
    volumes: [*settings, *credentials, "drpc:/var/lib/gale"]
    command: [gale, drpc]
    healthcheck: {<<: *pace, test: [CMD, gale, health, drpc]}
    ports: ["127.0.0.1:3772-3774:3772-3774"]

  # The `gale` command, as an admin, in the current directory.
  gale:
    <<: *gale
    profiles: [command]
    entrypoint: [tini, --, gale]
    working_dir: /work
    volumes:
      - ./admin.yaml:/etc/gale/storm.yaml:ro
      - all-credentials:/etc/gale/credentials:ro
      - state:/var/lib/gale-state
      - ${PWD}:/work:ro

volumes:
  all-credentials:
  daemon-credentials:
  etcd:
  nimbus1:
  nimbus2:
  supervisor1:
  supervisor2:
  ui:
  drpc:
  state:

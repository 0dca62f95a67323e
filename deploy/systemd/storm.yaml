# The settings of this host's daemons. One file suits every host of a cluster.
# `gale config check /etc/gale/storm.yaml` says what Gale makes of each key.

gale.etcd.endpoints: [localhost]
nimbus.seeds: [localhost]

# `gale init` makes this file. No daemon starts without it.
gale.credentials.file: /etc/gale/daemon

storm.local.dir: /var/lib/gale
storm.log.dir: /var/log/gale
storm.health.check.dir: /etc/gale/healthchecks

# One worker can run on each of these ports.
supervisor.slots.ports: [6700, 6701, 6702, 6703]

# Topologies with checkpoints need a store that every host reaches.
# gale.state.store: /mnt/shared/gale

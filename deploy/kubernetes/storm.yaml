# The settings of every daemon. Each reads them when its pod starts.
gale.etcd.endpoints: [etcd-0.etcd, etcd-1.etcd, etcd-2.etcd]
nimbus.seeds: [nimbus-0.nimbus, nimbus-1.nimbus]
drpc.servers: [drpc-0.drpc]
gale.credentials.file: /etc/gale/credentials/daemon
storm.local.dir: /var/lib/gale
storm.log.dir: /var/lib/gale/logs

# Topologies with checkpoints need a store that every pod reaches.
# gale.state.store: s3://bucket/gale?region=eu-west-1

# The settings of every daemon in compose.yaml.
gale.etcd.endpoints: [etcd]
nimbus.seeds: [nimbus1, nimbus2]
drpc.servers: [drpc]
gale.credentials.file: /etc/gale/credentials/daemon
gale.state.store: /var/lib/gale-state
storm.local.dir: /var/lib/gale
storm.log.dir: /var/lib/gale/logs

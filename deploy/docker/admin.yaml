# The storm.yaml of the commands that `docker compose run --rm gale` runs.
nimbus.seeds: [nimbus1, nimbus2]
drpc.servers: [drpc]
gale.credentials.file: /etc/gale/credentials/admin
gale.state.store: /var/lib/gale-state

## Settings for Gale's daemons and commands. Each is shown with its default; remove the `# ` to change one.
## Give this file with `--config`, or put it in $STORM_CONF_DIR or ~/.storm. `-c key=value` beats it.
## `gale config check` says what Gale makes of each key in a file.

## ---- Credentials ----

## A file that `gale init` made: `daemon` for daemons, `admin` or `reader` for commands. With it, every
## connection uses TLS. Without it, Gale keeps to loopback and serves only the user who started it.
# gale.credentials.file: null

## For an etcd with an authority of its own: a folder of ca.pem, cert.pem and key.pem.
# gale.etcd.tls.dir: null

## ---- Where the cluster is ----

## The members of etcd (3.4 or later), as `host` or `host:port`. `gale dev` needs none.
## Unset, the hosts of storm.zookeeper.servers are tried on port 2379, if that key is set.
## Start etcd with `--auto-compaction-retention=1`, or it keeps every revision until it is full.
# gale.etcd.endpoints: ["127.0.0.1:2379"]

## The prefix of this cluster's keys. Clusters with different prefixes can share an etcd.
# gale.etcd.root: "/gale"

## How long a dead nimbus or supervisor still counts as alive.
# gale.etcd.lease.secs: 5

## The nimbuses that commands and workers ask, as `host` or `host:port`.
# nimbus.seeds: ["127.0.0.1"]

## Nimbus's gRPC port, and the port of a seed that names none.
# nimbus.thrift.port: 6627

## ---- This host ----

## The name by which others reach this host's daemons and workers. Unset, it is the machine's name with
## credentials, and 127.0.0.1 without.
# storm.local.hostname: null

## Packages and launch files. Gale keeps to the folder `gale` in it, where each daemon has its own.
## Relative paths start at the directory in which the daemon was started.
# storm.local.dir: "storm-local"

## Workers log to <storm.log.dir>/<storm.workers.artifacts.dir>/<topology id>/<port>/worker.log.
# storm.log.dir: "logs"
# storm.workers.artifacts.dir: "workers-artifacts"

## ---- Supervisor ----

## Its gRPC port. A second supervisor on a host needs another, and other slots.
# supervisor.thrift.port: 6628

## One worker can run on each of these ports.
# supervisor.slots.ports: [6700, 6701, 6702, 6703]

## How long a worker may take to exit after SIGTERM, before it gets SIGKILL.
# supervisor.worker.shutdown.sleep.secs: 3

## What the workers here may ask for together; 100 is one core. Unset, it is what the machine has.
# supervisor.cpu.capacity: null
# supervisor.memory.capacity.mb: null

## A worker's log is rotated within the first size. Logs of workers that have ended are deleted when
## they reach the age, or oldest first when all of this supervisor's exceed the second size.
# logviewer.max.per.worker.logs.size.mb: 256
# logviewer.max.sum.worker.logs.size.mb: 4096
# logviewer.cleanup.age.mins: 10080

## `gale node-health-check` runs each executable in this folder, for at most this long.
# storm.health.check.dir: "healthchecks"
# storm.health.check.timeout.ms: 5000
# storm.health.check.fail.on.timeouts: true

## ---- Web pages ----

# ui.port: 8080
# logviewer.port: 8000

## With credentials, the UI wants a token. This lets anyone read figures, settings and errors without one.
# gale.ui.anonymous.read: false
## A folder of cert.pem and key.pem for this host's name. Unset, browsers are shown the daemon's certificate.
# gale.ui.tls.dir: null
## Whether admins may change topologies through the UI and the REST API.
# ui.actions.enabled: true
## Whether the UI keeps away from Kafka, and how it and `gale offsets` sign in to each list of brokers.
# ui.disable.spout.lag.monitoring: false
# gale.kafka.clusters: null

## ---- DRPC ----

## The hosts that run `gale drpc`. Topologies take this from nimbus's file. Unset, it is each one's own host.
# drpc.servers: null

## Its ports for Storm's Thrift clients, for gRPC and topologies, and for HTTP. -1 turns the first or last off.
# drpc.port: 3772
# drpc.invocations.port: 3773
# drpc.http.port: 3774

## How long a call may take, how many of one function may wait, and the most bytes of arguments.
# drpc.request.timeout.secs: 600
# drpc.queue.size: 1024
# drpc.max_buffer_size: 1048576
## How long calls wait for a function that is between workers.
# gale.drpc.wait.secs: 10

## Who may call: admin, reader, or anyone, which needs neither credentials nor TLS.
# gale.drpc.callers: admin
## A folder of cert.pem and key.pem for this host's name. Unset, HTTPS shows the daemon's certificate.
# gale.drpc.tls.dir: null

## ---- Defaults for topologies ----
## Nimbus lays a topology's own settings over the `topology.*` keys, and any keys of yours, in its file.

## Worker processes.
# topology.workers: 1

## How long a tuple tree may stay open, and how long a kill may drain.
# topology.message.timeout.secs: 30
# topology.enable.message.timeouts: true

## 0 turns the tracking of tuple trees off. Any other number changes nothing.
# topology.acker.executors: null

## Open trees for each spout task. Unset, the limit follows the delay in the queues.
# topology.max.spout.pending: null

## Whether shuffle grouping deals in turn, even to a slow task.
# topology.disable.loadaware.messaging: false

## Whether every emit, ack and fail is logged.
# topology.debug: false

## Variables for workers and their children.
# topology.environment: null

## A worker without a heartbeat for this long is killed and started again.
# supervisor.worker.timeout.secs: 10

## The same before its first heartbeat, and how long new code has to open every task.
# supervisor.worker.start.timeout.secs: 120

## What each executor reserves on its host. A component can state its own.
# topology.component.cpu.pcore.percent: 0
# topology.component.resources.onheap.memory.mb: 0

## A worker that has more than this resident, with its children, is killed and started again.
# gale.worker.memory.limit.mb: null

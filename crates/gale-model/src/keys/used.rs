//! The keys that Gale acts on, from which docs/settings.md is made. A feature that reads a key adds it here.

/// One key that Gale acts on.
pub struct Setting {
    /// Its name.
    pub key: &'static str,
    /// Its value when it is not set, in JSON.
    pub default: &'static str,
    /// What it does, in Markdown.
    pub about: &'static str,
}

macro_rules! settings {
    ($($section:literal { $($(#[doc = $about:literal])+ $key:literal = $default:literal;)+ })+) => {
        /// The keys that Gale acts on.
        pub const USED: &[&str] = &[$($($key),+),+];

        /// The same keys with what they do, under the title of each topic.
        pub const SECTIONS: &[(&str, &[Setting])] = &[$((
            $section,
            &[$(Setting { key: $key, default: $default, about: concat!($($about),+) }),+],
        )),+];
    };
}

settings! {
    "Topologies" {
        /// Worker processes. A local run always has one.
        "topology.workers" = "1";
        /// The name to run under, in place of the topology's own.
        "topology.name" = "null";
        /// The topology's id. Nimbus sets it, for tasks to read.
        "storm.id" = "null";
        /// 0 turns the tracking of trees off, and each id is then acked right after its emit. Any other number
        /// changes nothing.
        "topology.acker.executors" = "null";
        /// A tree fails between 1 and 1.25 times this, or later while a bolt works through a long queue. It is
        /// also how long a drain may take. It may be fractional.
        "topology.message.timeout.secs" = "30";
        /// Whether trees time out at all.
        "topology.enable.message.timeouts" = "true";
        /// Whether shuffle keeps strict turns even when a task is slow.
        "topology.disable.loadaware.messaging" = "false";
        /// A map of variables for workers and their children.
        "topology.environment" = "null";
        /// The most tuples that a Trident spout is asked for in one batch.
        "topology.spout.max.batch.size" = "1000000";
        /// A worker without a heartbeat for this long is killed and started again.
        "supervisor.worker.timeout.secs" = "10";
        /// The same before its first heartbeat. It is also how long new code has to open every task, and a
        /// multilang child to answer its handshake.
        "supervisor.worker.start.timeout.secs" = "120";
        /// A worker that has more than this resident, with its children, is killed and started again.
        "gale.worker.memory.limit.mb" = "null";
    }
    "Topologies and components" {
        /// Open trees for each spout task, pooled in its executor. Handles get as many again. Unset, the limit
        /// follows the delay in the queues.
        "topology.max.spout.pending" = "null";
        /// A component's tasks. Unset, it has one for each executor.
        "topology.tasks" = "null";
        /// The most tasks that a component may have.
        "topology.max.task.parallelism" = "null";
        /// The time between a bolt's ticks. It may be fractional.
        "topology.tick.tuple.freq.secs" = "null";
        /// Whether every emit, execute, ack and fail is logged.
        "topology.debug" = "false";
        /// The CPU that each executor [reserves](cluster.md#scheduling) on its host; 100 is one core.
        "topology.component.cpu.pcore.percent" = "0";
        /// The memory that each executor reserves.
        "topology.component.resources.onheap.memory.mb" = "0";
        /// More of the same: the two are added up.
        "topology.component.resources.offheap.memory.mb" = "0";
        /// How long a [multilang](multilang.md) child may send nothing while it owes an answer. Unset, it is
        /// `supervisor.worker.timeout.secs` if that is set, and else 30.
        "topology.subprocess.timeout.secs" = "null";
        /// Or `msgpack`, to match pystorm's `serializer="msgpack"` and `streamparse_run -s msgpack`. Class names
        /// such as `JsonSerializer` and `MessagePackSerializer` work too.
        "topology.multilang.serializer" = r#""json""#;
    }
    "Java" {
        /// The heap of a [jar's](java.md) worker.
        "worker.heap.memory.mb" = "768";
        /// Its JVM's options, as text or a list. `%HEAP-MEM%`, `%ID%` (the port), `%WORKER-PORT%`, `%WORKER-ID%` and
        /// `%TOPOLOGY-ID%` are filled in.
        "worker.childopts" = r#""-Xmx%HEAP-MEM%m""#;
        /// More options, which follow those.
        "topology.worker.childopts" = "null";
        /// The collector's options, which come last.
        "worker.gc.childopts" = "null";
        /// The same for one topology, in place of those.
        "topology.worker.gc.childopts" = "null";
        /// Jars and folders on the hosts, which follow the topology's own. `folder/*` stands for a folder's jars.
        "topology.classpath" = "null";
        /// The classes that may go from one worker to another, each with any serializer.
        "topology.kryo.register" = "null";
        /// Lets other classes go too, by Java's serialisation.
        "topology.fall.back.on.java.serialization" = "false";
    }
    "State" {
        /// The [state store](state-stores.md). A cluster has no default, and a local run uses
        /// `storm-local/gale/state`.
        "gale.state.store" = "null";
        /// The time between checkpoints. A spout at its `topology.max.spout.pending` brings the next one forward.
        "topology.state.checkpoint.interval.ms" = "1000";
        /// Turns checkpoints on in a topology without state, for the sake of its sinks.
        "gale.checkpoints" = "false";
        /// Lets a topology start although the checkpoint has a component or state that it lacks, and drops that.
        "gale.state.drop.unclaimed" = "false";
        /// The same for these components alone. `gale rollback` lists those that the undone release had added.
        "gale.state.drop.components" = "null";
        /// Lets a Trident topology go on from the progress that one of another name stored under its spouts' ids.
        "gale.progress.take.over" = "false";
        /// The last batch in a Kafka sink's topic, for when Kafka has forgotten that and the sink asks for it.
        "gale.kafka.sink.last.txid" = "null";
        /// Lets a topology start in an empty directory in which the cluster has stored state before.
        "gale.state.store.is.new" = "false";
        /// Set by nimbus: that directory, if the cluster has stored state there.
        "gale.state.store.in.use" = "null";
        /// Says that a bolt keeps nothing in its own memory, or may lose that at a rollback.
        "gale.stateless" = "false";
        /// A partition that has had nothing to read for this long no longer holds the watermark back. Unset, that is
        /// 60, or 5 for one that has delivered nothing.
        "gale.watermark.idle.secs" = "null";
        /// A spout that has emitted nothing for this long is a [warning](health.md). 0 turns that off.
        "gale.input.stall.secs" = "120";
    }
    "Bad records" {
        /// For one bolt only: whether input that it fails is [set aside](bad-records.md#errors-in-your-own-code).
        "gale.dead.letters" = "false";
        /// The job waits once the refused records in the state store take more than this.
        "gale.dead.letters.limit.mb" = "256";
        /// Late tuples are dropped, as a loss, once those in the state store take this much.
        "gale.late.tuples.limit.mb" = "64";
        /// The records that a spout sets aside unread, as errors name them: `["offset 20 in /data/in.log"]`.
        "gale.skipped.records" = "[]";
    }
    "Cluster" {
        /// A file that `gale init` made: `daemon` for daemons, `admin` or `reader` for commands. With it, every
        /// connection uses TLS. Without it, Gale keeps to loopback and serves only the user who started it.
        "gale.credentials.file" = "null";
        /// The members of etcd, as `host` or `host:port`.
        "gale.etcd.endpoints" = r#"["127.0.0.1:2379"]"#;
        /// The prefix of this cluster's keys. Clusters with different prefixes can share an etcd.
        "gale.etcd.root" = r#""/gale""#;
        /// How long a dead nimbus or supervisor still counts as alive.
        "gale.etcd.lease.secs" = "5";
        /// For an etcd with an authority of its own: a folder of `ca.pem`, `cert.pem` and `key.pem`.
        "gale.etcd.tls.dir" = "null";
        /// The user, for an etcd with authentication. Its role must read and write below `gale.etcd.root`.
        "gale.etcd.user" = "null";
        /// That user's password.
        "gale.etcd.password" = "null";
        /// For an etcd without TLS: the key with which daemons sign and check records. Unset,
        /// `~/.local/state/gale/etcd-key`. It is made if it is missing.
        "gale.etcd.key.file" = "null";
        /// Has nimbus sign the records that it finds unsigned, as after the key was lost. Give it for one start only.
        "gale.etcd.adopt" = "false";
        /// The nimbuses that commands and workers ask, as `host` or `host:port`.
        "nimbus.seeds" = r#"["127.0.0.1"]"#;
        /// Nimbus's gRPC port, and the port of a seed that names none.
        "nimbus.thrift.port" = "6627";
    }
    "Hosts" {
        /// The name by which others reach this host's daemons and workers. Unset, it is the machine's name with
        /// credentials, and 127.0.0.1 without.
        "storm.local.hostname" = "null";
        /// The folder for packages and workers. Gale keeps to `gale/` in it. A relative path starts where the
        /// daemon was started.
        "storm.local.dir" = r#""storm-local""#;
        /// The supervisor's gRPC port. A second supervisor on a host needs another, and other slots.
        "supervisor.thrift.port" = "6628";
        /// One worker can run on each of these ports.
        "supervisor.slots.ports" = "[6700, 6701, 6702, 6703]";
        /// How long a worker may take to exit after SIGTERM, before it gets SIGKILL.
        "supervisor.worker.shutdown.sleep.secs" = "3";
        /// The CPU that the workers here may reserve together; 100 is one core. Unset, it is the machine's.
        "supervisor.cpu.capacity" = "null";
        /// The same for memory.
        "supervisor.memory.capacity.mb" = "null";
        /// `gale node-health-check` runs each executable in this folder.
        "storm.health.check.dir" = r#""healthchecks""#;
        /// How long each may take.
        "storm.health.check.timeout.ms" = "5000";
        /// Whether one that takes longer counts as failed.
        "storm.health.check.fail.on.timeouts" = "true";
    }
    "Logs" {
        /// The folder of all [logs](logs.md#files).
        "storm.log.dir" = r#""logs""#;
        /// The workers' folder in that.
        "storm.workers.artifacts.dir" = r#""workers-artifacts""#;
        /// A worker's log is rotated within this size.
        "logviewer.max.per.worker.logs.size.mb" = "256";
        /// Beyond this for all of a supervisor's, logs of workers that have ended are deleted, oldest first.
        "logviewer.max.sum.worker.logs.size.mb" = "4096";
        /// They are also deleted at this age.
        "logviewer.cleanup.age.mins" = "10080";
        /// The port of `gale logviewer`.
        "logviewer.port" = "8000";
    }
    "Web UI" {
        /// The port of the UI, the REST API and `/metrics`.
        "ui.port" = "8080";
        /// The address on which it listens. Unset, it listens where the other daemons do.
        "ui.host" = "null";
        /// Whether admins may change topologies through the UI and the REST API.
        "ui.actions.enabled" = "true";
        /// With credentials, lets anyone read figures, settings and errors without a token.
        "gale.ui.anonymous.read" = "false";
        /// A folder of `cert.pem` and `key.pem` for this host's name. Unset, browsers are shown the daemon's
        /// certificate.
        "gale.ui.tls.dir" = "null";
        /// Whether the UI keeps away from Kafka.
        "ui.disable.spout.lag.monitoring" = "false";
        /// How the UI and `gale offsets` [sign in](security.md#kafka-lag) to each list of brokers.
        "gale.kafka.clusters" = "null";
    }
    "DRPC" {
        /// The hosts that run `gale drpc`, each as `host`, or as `host:port` with its gRPC port. Topologies take
        /// this from nimbus's file. Unset, it is each one's own host.
        "drpc.servers" = "null";
        /// The Thrift port; -1 turns it off.
        "drpc.port" = "3772";
        /// The gRPC port, for topologies and clients.
        "drpc.invocations.port" = "3773";
        /// The HTTP port; -1 turns it off.
        "drpc.http.port" = "3774";
        /// How long a call may take. `topology.message.timeout.secs` also applies, and is shorter by default.
        "drpc.request.timeout.secs" = "600";
        /// Calls of one function that may wait while no spout has room.
        "drpc.queue.size" = "1024";
        /// Bytes of arguments. More than 16 MiB counts as 16 MiB.
        "drpc.max_buffer_size" = "1048576";
        /// How long after a function's last spout has gone, as in a restart or rebalance, calls wait for the next.
        "gale.drpc.wait.secs" = "10";
        /// [Who may call](drpc.md#who-may-call): `admin`, `reader` or `anyone`.
        "gale.drpc.callers" = r#""admin""#;
        /// A folder of `cert.pem` and `key.pem` for HTTPS, in place of the daemon's own certificate.
        "gale.drpc.tls.dir" = "null";
    }
}

//! What becomes of the keys that Gale does not use under their own names. A key that it uses beats any pattern here.
//! A `*` at either end of a pattern stands for any text.

/// Other names of used keys, whose values are taken as they are.
pub const RENAMED: &[(&str, &str)] = &[
    ("nimbus.host", "nimbus.seeds"),
    ("topology.ackers", "topology.acker.executors"),
    ("topology.disable.loadaware", "topology.disable.loadaware.messaging"),
    ("topology.worker.timeout.secs", "supervisor.worker.timeout.secs"),
];

/// The key whose hosts stand in for [`ETCD_ENDPOINTS`].
pub const ZOOKEEPER_SERVERS: &str = "storm.zookeeper.servers";
/// The key that says where etcd is.
pub const ETCD_ENDPOINTS: &str = "gale.etcd.endpoints";

/// How Storm's own keys begin. The patterns below leave other keys, such as `kafka.ssl.keystore.path`, alone.
pub const NAMESPACES: &str = "backpressure blacklist blobstore client.blobstore dev.zookeeper drpc executor.metrics \
    isolation.scheduler java logs logviewer multitenant.scheduler nimbus num.stat pacemaker resource.aware scheduler \
    scheduling storm supervisor task topology transactional ui worker zmq";

/// Keys that turn on a protection of Storm's.
pub const ACCESS_CONTROL: &str = "*.authorizer *.filter *.keystore.* *.truststore.* *.thrift.transport *.https.port \
    *.tls.port *.use.tls *.tls.enable *.ssl.enable java.security.auth.login.config pacemaker.auth.method \
    storm.messaging.netty.authentication storm.zookeeper.auth.* storm.zookeeper.superACL \
    supervisor.run.worker.as.user";

/// Why a key has no meaning here, and the keys of which that is true. The first match counts.
pub const IGNORED: &[(&str, &str)] = &[
    (
        "only a jar's worker has a JVM",
        "*childopts* *classpath* *.heap.* java.* worker.profiler.* supervisor.worker.version.* supervisor.worker.default.version storm.log4j2.* \
         logviewer.appender.name topology.logging.config topology.worker.shared.thread.pool.size",
    ),
    ("only a jar's tuples use Kryo", "*.kryo.* *serializ* *.compression.*"),
    (
        "etcd takes ZooKeeper's place; see gale.etcd.*",
        "*zookeeper.* storm.exhibitor.* storm.cluster.state.store",
    ),
    (
        "credentials decide who may do what; see `gale init`",
        "*.users *.groups nimbus.admins nimbus.daemon.user *.authorizer.* nimbus.impersonation.* storm.auth.* \
         *.filter.params *.https.* *.tls.* *.http.binding *credential* *.creds.* storm.principal.* storm.group.* \
         storm.doAsUser storm.hdfs.* topology.submitter.* topology.logging.sensitivity supervisor.supervisors* \
         supervisor.worker.launcher",
    ),
    ("packages carry a topology's files; there is no blob store", "*blob* supervisor.localizer.*"),
    (
        "queues, batches and back pressure size themselves",
        "*buffer* *.queue.size *backpressure* *.disruptor.* *.batch.size *.batch.dynamic *.wait.strategy* \
         *.wait.park.* *.wait.progressive.* topology.batch.* topology.executor.overflow.limit topology.shellbolt.max.pending \
         topology.localityaware.* topology.spout.recvq.skips topology.upstream.*",
    ),
    (
        "Gale has its own transport",
        "storm.messaging.* *zmq* *.thrift.* *.threads *.thread.count storm.nimbus.retry.*",
    ),
    ("there are no acker tasks", "topology.acker.*"),
    (
        "Gale reacts to events, and does not poll or time out like this",
        "pacemaker.* *heartbeat* *.poll.secs *.freq.secs *.frequency.secs nimbus.task.* nimbus.reassign \
         nimbus.supervisor.timeout.secs *.expiration.secs worker.max.timeout.secs logviewer.cleanup.interval.secs",
    ),
    ("every tuple is counted, and Gale has its own metrics", "*metric* topology.stats.* num.stat.buckets"),
    (
        "Gale has one scheduler",
        "*schedul* topology.ras.* topology.priority topology.isolate.machines topology.spread.components \
         *.resources.map supervisor.numa.meta nimbus.even.* *.perTopology storm.network.*",
    ),
    (
        "workers run without containers; see gale.worker.memory.limit.mb",
        "*.cgroup.* storm.oci.* storm.docker.* storm.resource.isolation.* storm.supervisor.* storm.worker.*",
    ),
    ("a package reaches a second nimbus before a submit returns", "*.replication.*"),
    (
        "it names a Java class",
        "*.class *.classes *.plugin *.plugins *.hooks *.validator topology.multilang.log.handler",
    ),
    (
        "this version of Gale does not act on it",
        "drpc.* ui.* topology.bolts.* topology.state.* topology.trident.* topology.transactional.id \
         topology.event* topology.error.* topology.max.error.* topology.version topology.optimize \
         storm.cluster.mode storm.disable.symlinks supervisor.enable",
    ),
];

# The cluster's settings. The driver appends free ports; a topology's own are in Tuning.java.
storm.zookeeper.servers: ["127.0.0.1"]
nimbus.seeds: ["127.0.0.1"]
drpc.servers: ["127.0.0.1"]
storm.local.hostname: "127.0.0.1"

# Schedule, start and stop workers as promptly as Storm can.
nimbus.monitor.freq.secs: 1
supervisor.monitor.frequency.secs: 1
supervisor.worker.shutdown.sleep.secs: 1

# Storm's default heap, without its default GC log.
worker.childopts: "-Xmx%HEAP-MEM%m"

# Copies each line to HDFS exactly once. Trident and checkpoints do not mix, so this is a topology of its own.
name: flume-archive

config:
  topology.workers: 2
  gale.checkpoints: true

spouts:
  - id: lines
    className: kafka-spout
    options: {brokers: "${kafka}", group: flume-archive, topics: [log-lines], fields: [value], value_format: bytes}
    parallelism: 2

bolts:
  - id: archive
    className: file-bolt
    options:
      path: ${archive}
      roll_secs: ${roll_secs}
    parallelism: 2

streams:
  - {from: lines, to: archive, grouping: {type: SHUFFLE}}

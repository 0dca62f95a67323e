name: names

config:
  topology.workers: 2

spouts:
  - id: names
    className: test-word-spout

bolts:
  - id: count
    className: word-count-bolt
    parallelism: 2

streams:
  - from: names
    to: count
    grouping: {type: FIELDS, args: [word]}

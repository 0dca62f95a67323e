name: "python-word-count"

config:
  topology.workers: 2
  # A relative path is in resources/.
  lines.file: text.txt

spouts:
  - id: lines
    className: shell-spout
    options:
      command: [python3, lines.py]
      fields: [line]

bolts:
  - id: split
    className: shell-bolt
    options:
      command: [python3, split.py]
      fields: [word]
    parallelism: 2

  - id: count
    className: shell-bolt
    options:
      command: [python3, count.py]
      fields: [word, count]
    parallelism: 2

  - id: log
    className: log-bolt

streams:
  - from: lines
    to: split
    grouping: {type: SHUFFLE}

  - from: split
    to: count
    grouping: {type: FIELDS, args: [word]}

  - from: count
    to: log
    grouping: {type: GLOBAL}

name: kafka-word-count

config:
  topology.workers: 2

spouts:
  - id: lines
    className: kafka-spout
    options:
      brokers: ${kafka}
      group: kafka-word-count
      topics: [lines]
      fields: [value]
    parallelism: 2

bolts:
  - id: split
    className: split-words-bolt
    parallelism: 2

  # The totals are kept by the stores, so a worker that dies takes none with it.
  - id: redis
    className: redis-increment
    options:
      server: {url: {env: REDIS_URL}}
      data_type: hash
      additional_key: counts
      key_field: word
      amount_field: count

  - id: mysql
    className: sql-upsert
    options: {server: {url: {env: MYSQL_URL}}, table: counts, key: [word], add: [count]}

  - id: postgres
    className: sql-upsert
    options: {server: {url: {env: POSTGRES_URL}}, table: counts, key: [word], add: [count]}

  # These two can only append, so they get each line's counts.
  - id: files
    className: file-bolt
    options: {path: counts, format: csv}
    parallelism: 2

  - id: kafka
    className: kafka-bolt
    options: {brokers: "${kafka}", topic: counts, key_field: word, value_field: count}

streams:
  - {from: lines, to: split, grouping: {type: SHUFFLE}}
  - {from: split, to: redis, grouping: {type: FIELDS, args: [word]}}
  - {from: split, to: mysql, grouping: {type: FIELDS, args: [word]}}
  - {from: split, to: postgres, grouping: {type: FIELDS, args: [word]}}
  - {from: split, to: files, grouping: {type: LOCAL_OR_SHUFFLE}}
  - {from: split, to: kafka, grouping: {type: LOCAL_OR_SHUFFLE}}

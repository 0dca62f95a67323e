# Copies the counts and the archive to local files.
name: read-back

spouts:
  - id: table
    className: hbase-scan
    options: {server: {address: "${hbase}"}, table: word_counts, family: m, columns: [value]}
  - {id: files, className: file-spout, options: {paths: ["${archive}"], encoding: bytes}}

bolts:
  - {id: counts, className: file-bolt, options: {path: found/counts}}
  - {id: lines, className: file-bolt, options: {path: found/lines}}

streams:
  - {from: table, to: counts, grouping: {type: SHUFFLE}}
  - {from: files, to: lines, grouping: {type: SHUFFLE}}

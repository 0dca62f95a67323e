groups:
  - name: gale
    rules:
      - alert: GaleUnreachable
        expr: up{job="gale"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The UI at {{ $labels.instance }} is down, refuses the token, or finds no leading nimbus."

      - alert: GaleSupervisorLost
        expr: |
          (last_over_time(gale_supervisor_drained[30m]) == 0 unless gale_supervisor_drained)
            and on (instance) gale_supervisors
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Supervisor {{ $labels.supervisor }} has gone without being drained."

      - alert: GaleTopologyTroubled
        expr: gale_topology_problems > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} does not run as asked; `gale list` says why."

      - alert: GaleWorkerRestarting
        expr: delta(gale_worker_restarts[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "Worker {{ $labels.worker }} of {{ $labels.topology }} keeps restarting; see `gale logs`."

      - alert: GaleTuplesFailing
        expr: |
          sum without (cause) (rate(gale_spout_failed_total[5m]))
            > 0.01 * sum without (stream) (rate(gale_spout_acked_total[5m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the trees from {{ $labels.component }} in {{ $labels.topology }} fail."

      - alert: GaleBoltStuck
        expr: gale_longest_call_seconds > 120
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.component }} in {{ $labels.topology }} has been in one call for over 2 minutes."

      - alert: GaleBottleneck
        expr: avg_over_time(gale_bottleneck[5m]) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} limits {{ $labels.topology }}; `gale top` says what would help."

      - alert: GaleKafkaLagGrowing
        expr: |
          sum without (partition) (gale_kafka_lag_records) > 10000
            and sum without (partition) (deriv(gale_kafka_lag_records[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} in {{ $labels.topology }} falls ever further behind {{ $labels.topic }}."

      - alert: GaleKafkaLagUnknown
        expr: gale_kafka_lag_known == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The UI cannot read the lag of {{ $labels.component }} in {{ $labels.topology }}."

      - alert: GaleCheckpointsStalled
        expr: gale_checkpoint_age_seconds > 600 and gale_topology_active == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.topology }} has completed no checkpoint for 10 minutes; `gale top` says why."

      - alert: GaleRollingBack
        expr: increase(gale_rollbacks_total[15m]) >= 5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.topology }} keeps rolling back; `gale top` gives the cause."

      - alert: GaleWatermarkStalled
        expr: |
          changes(gale_watermark_timestamp_seconds[15m]) == 0
            and sum without (source, stream) (rate(gale_bolt_executed_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} in {{ $labels.topology }} gets tuples, but its watermark stands still."

rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: each alert fires for the sick, and not for the healthy
    interval: 1m
    input_series:
      - {series: 'up{job="gale", instance="down"}', values: 0x40}
      - {series: 'up{job="gale", instance="ui"}', values: 1x40}
      - {series: 'gale_supervisors{instance="ui"}', values: 1x40}
      - {series: 'gale_supervisor_drained{instance="ui", supervisor="lost"}', values: 0x20 stale}
      - {series: 'gale_supervisor_drained{instance="ui", supervisor="retired"}', values: 0x10 1x9 stale}
      - {series: 'gale_supervisor_drained{instance="ui", supervisor="well"}', values: 0x40}
      - {series: 'gale_supervisor_drained{instance="down", supervisor="unseen"}', values: 0x20 stale}
      - {series: 'gale_topology_problems{topology="sick"}', values: 1x40}
      - {series: 'gale_topology_problems{topology="well"}', values: 0x38 1 1}
      - {series: 'gale_worker_restarts{topology="sick"}', values: 0+1x40}
      - {series: 'gale_worker_restarts{topology="well"}', values: 7x35 8x4}
      - {series: 'gale_spout_acked_total{topology="sick", stream="default"}', values: 0x40}
      - {series: 'gale_spout_failed_total{topology="sick", cause="timeout"}', values: 0+5x40}
      - {series: 'gale_spout_acked_total{topology="well", stream="default"}', values: 0+9000x40}
      - {series: 'gale_spout_failed_total{topology="well", cause="bolt"}', values: 0+5x40}
      - {series: 'gale_longest_call_seconds{topology="sick"}', values: 0+60x40}
      - {series: 'gale_longest_call_seconds{topology="well"}', values: 1x40}
      - {series: 'gale_bottleneck{topology="sick"}', values: 1x40}
      - {series: 'gale_bottleneck{topology="well"}', values: 0x35 1x4}
      - {series: 'gale_kafka_lag_records{topology="sick", partition="0"}', values: 20000+100x40}
      - {series: 'gale_kafka_lag_records{topology="well", partition="0"}', values: 90000-100x40}
      - {series: 'gale_kafka_lag_known{topology="sick"}', values: 0x40}
      - {series: 'gale_kafka_lag_known{topology="well"}', values: 1x40}
      - {series: 'gale_topology_active{topology="sick"}', values: 1x40}
      - {series: 'gale_checkpoint_age_seconds{topology="sick"}', values: 0+60x40}
      - {series: 'gale_topology_active{topology="well"}', values: 1x40}
      - {series: 'gale_checkpoint_age_seconds{topology="well"}', values: 1x40}
      - {series: 'gale_topology_active{topology="paused"}', values: 0x40}
      - {series: 'gale_checkpoint_age_seconds{topology="paused"}', values: 0+60x40}
      - {series: 'gale_rollbacks_total{topology="sick"}', values: 0+1x40}
      - {series: 'gale_rollbacks_total{topology="well"}', values: 9x35 1x4}
      - {series: 'gale_watermark_timestamp_seconds{topology="sick"}', values: 7x40}
      - {series: 'gale_bolt_executed_total{topology="sick", source="a"}', values: 0+5x40}
      - {series: 'gale_watermark_timestamp_seconds{topology="well"}', values: 0+60x40}
      - {series: 'gale_bolt_executed_total{topology="well", source="a"}', values: 0+5x40}
      - {series: 'gale_watermark_timestamp_seconds{topology="paused"}', values: 7x40}
      - {series: 'gale_bolt_executed_total{topology="paused", source="a"}', values: 5x40}
    promql_expr_test:
      - expr: count by (alertname, topology, supervisor) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="GaleUnreachable"}', value: 1}
          - {labels: '{alertname="GaleSupervisorLost", supervisor="lost"}', value: 1}
          - {labels: '{alertname="GaleTopologyTroubled", topology="sick"}', value: 1}
          - {labels: '{alertname="GaleWorkerRestarting", topology="sick"}', value: 1}
          - {labels: '{alertname="GaleTuplesFailing", topology="sick"}', value: 1}
          - {labels: '{alertname="GaleBoltStuck", topology="sick"}', value: 1}
          - {labels: '{alertname="GaleBottleneck", topology="sick"}', value: 1}
          - {labels: '{alertname="GaleKafkaLagGrowing", topology="sick"}', value: 1}
          - {labels: '{alertname="GaleKafkaLagUnknown", topology="sick"}', value: 1}
          - {labels: '{alertname="GaleCheckpointsStalled", topology="sick"}', value: 1}
          - {labels: '{alertname="GaleRollingBack", topology="sick"}', value: 1}
          - {labels: '{alertname="GaleWatermarkStalled", topology="sick"}', value: 1}

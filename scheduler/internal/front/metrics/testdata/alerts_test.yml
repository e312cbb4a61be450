# For `promtool test rules`. Server a leads for 20 minutes and dies; b leads for 20 more and dies too.
rule_files: [../alerts.yml]
tests:
  # The test's clock starts at zero, so server a's certificate has 30 days and 5 minutes left.
  - interval: 1m
    input_series:
      - {series: 'sparkyard_raft_leader{job="sparkyard",instance="a"}', values: 1+0x10}
      - {series: 'sparkyard_certificate_expiry_timestamp_seconds{instance="a"}', values: 2592300+0x10}
      - {series: 'sparkyard_blob_store_writable{instance="a"}', values: 1+0x4 0+0x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="SparkyardCertificateExpiring"}', value: 1}
          - {labels: '{alertname="SparkyardBlobStoreUnwritable"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'sparkyard_raft_leader{job="sparkyard",instance="a"}', values: 1+0x19 stale}
      - {series: 'sparkyard_raft_leader{job="sparkyard",instance="b"}', values: 0+0x19 1+0x19 stale}
      - {series: 'sparkyard_raft_has_leader{instance="a"}', values: 1+0x19 stale}
      - {series: 'sparkyard_raft_has_leader{instance="b"}', values: 1+0x39 stale}
      - {series: 'sparkyard_raft_has_leader{instance="c"}', values: 1+0x39 0+0x20}
      - {series: 'sparkyard_raft_servers{instance="c"}', values: 3+0x60}
      - {series: 'sparkyard_group_queue_age_seconds{instance="a",group="etl"}', values: 800+60x19 stale}
      - {series: 'sparkyard_group_queue_age_seconds{instance="b",group="etl"}', values: _x20 2000+60x19 stale}
      - {series: 'sparkyard_group_queue_age_seconds{instance="b",group="paused"}', values: _x20 9000+60x19 stale}
      - {series: 'sparkyard_group_state{instance="b",group="paused",state="suspended"}', values: _x20 1+0x19 stale}
      - {series: 'sparkyard_group_failures_total{instance="a",group="etl",cause="lost"}', values: 70+0x19 stale}
      - {series: 'sparkyard_group_failures_total{instance="b",group="etl",cause="lost"}', values: _x20 70+0x9 71+1x9 stale}
      - {series: 'sparkyard_pool_starts_total{instance="b",pool="fast",start="warm"}', values: _x20 0+1x19 stale}
      - {series: 'sparkyard_pool_starts_total{instance="b",pool="fast",start="cold"}', values: _x20 0+0x9 5+5x9 stale}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 19m
        exp_samples: []
      # The queue's alert, pending since minute 17, does not start over, and the new leader's totals are no increase.
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 23m
        exp_samples:
          - {labels: '{alertname="SparkyardQueueStalled"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 39m
        exp_samples:
          - {labels: '{alertname="SparkyardQueueStalled"}', value: 1}
          - {labels: '{alertname="SparkyardServerMissing"}', value: 1}
          - {labels: '{alertname="SparkyardRunsLost"}', value: 1}
          - {labels: '{alertname="SparkyardPoolStartsCold"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing",severity="critical"})
        eval_time: 42m
        exp_samples:
          - {labels: '{alertname="SparkyardNoLeader"}', value: 1}
  # A group's budget reaches its warning, and is then spent, as is a user's.
  - interval: 1m
    input_series:
      - {series: 'sparkyard_raft_leader{job="sparkyard",instance="a"}', values: 1+0x10}
      - {series: 'sparkyard_budget_state{group="etl",state="warning"}', values: 1+0x4 0+0x5}
      - {series: 'sparkyard_budget_state{group="etl",state="spent"}', values: 0+0x4 1+0x5}
      - {series: 'sparkyard_user_budgets{state="ok"}', values: 1+0x4 0+0x5}
      - {series: 'sparkyard_user_budgets{state="spent"}', values: 0+0x4 1+0x5}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="SparkyardBudgetLow"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - {labels: '{alertname="SparkyardBudgetSpent"}', value: 1}
          - {labels: '{alertname="SparkyardUserBudgetLow"}', value: 1}
  # A stream is in a crash loop, is given up after a change of leader, and is submitted again. An application fails once.
  - interval: 1m
    input_series:
      - {series: 'sparkyard_raft_leader{job="sparkyard",instance="a"}', values: 1+0x10}
      - {series: 'sparkyard_run_crash_loop_failures{instance="a",run="run-7",name="clicks",group="etl"}', values: 3 4 4 stale}
      - {series: 'sparkyard_supervised_run_failed_timestamp_seconds{instance="b",run="run-7",name="clicks",group="etl",cause="exit"}', values: _x3 180 180 180 stale}
      - {series: 'sparkyard_application_failed{instance="a",application="revenue",group="etl"}', values: 0 1 1 0+0x7}
    alert_rule_test:
      - alertname: SparkyardRunCrashLooping
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, run: run-7, name: clicks, group: etl}
            exp_annotations:
              summary: clicks (run-7) has failed 4 times in a row
              description: See `sparkyard run status run-7`, and `sparkyard run logs run-7 --stderr --tail 100`.
    promql_expr_test:
      - expr: count by (alertname, application) (ALERTS{alertstate="firing",application!=""})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="SparkyardApplicationFailed",application="revenue"}', value: 1}
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="SparkyardSupervisedRunFailed",name="clicks"}', value: 1}
      - expr: ALERTS
        eval_time: 8m
        exp_samples: []

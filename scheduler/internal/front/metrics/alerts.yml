# Alert rules for a Prometheus job named "sparkyard" that scrapes every server of one installation.
# Only the leader has the figures of engines, groups and pools, so the rules aggregate
# the instance away: an alert then lasts through a change of leader.
groups:
  - name: sparkyard-servers
    rules:
      - alert: SparkyardNoLeader
        expr: absent(sparkyard_raft_leader{job="sparkyard"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No server leads
          description: Nothing is admitted until a majority of the servers can reach each other. Running applications go on.
      - alert: SparkyardServerMissing
        expr: max(sparkyard_raft_servers) > count(sparkyard_raft_has_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A server is down or cut off
          description: "`sparkyard server members` shows which."
      - alert: SparkyardServerBehind
        expr: scalar(max(sparkyard_raft_commit_index)) - sparkyard_raft_applied_index > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is far behind the log"
          description: Check its disk and its network.
      - alert: SparkyardFrequentElections
        expr: max(delta(sparkyard_raft_term[15m]) and sparkyard_raft_has_leader == 1) > 5
        labels: {severity: warning}
        annotations:
          summary: The servers keep electing leaders
          description: Check them for slow disks, a lack of CPU, and lost packets.
      - alert: SparkyardInvariantBroken
        expr: max(sparkyard_invariant_violations) > 0
        labels: {severity: critical}
        annotations:
          summary: The scheduler's books do not add up
          description: "/v1/health names the invariant to an admin. Save a snapshot and report it."
      - alert: SparkyardDependencyUnreachable
        expr: max(sparkyard_health_warnings) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Nomad, Consul or a plugin is out of reach, or the leader has another warning, or a worker takes no tasks
          description: "/v1/health tells an admin which."
      - alert: SparkyardBlobStoreUnwritable
        expr: min(sparkyard_blob_store_writable) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The blob store is full, read-only or out of reach
          description: "Uploads fail, and logs are late or lost. `sparkyard doctor` names the cause."
      - alert: SparkyardCertificateExpiring
        expr: sparkyard_certificate_expiry_timestamp_seconds - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} expires within 30 days"
          description: "Run `sparkyard tls renew`."
      - alert: SparkyardPluginFailing
        expr: max by (kind, plugin) (sparkyard_plugin_failed) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} plugin {{ $labels.plugin }} is failing"
          description: "`sparkyard plugin list` shows its last error."

  - name: sparkyard-work
    rules:
      - alert: SparkyardQueueStalled
        expr: max by (group) (sparkyard_group_queue_age_seconds) > 1800 unless on (group) sparkyard_group_state{state="suspended"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A run has waited over 30 minutes in group {{ $labels.group }}"
          description: "`sparkyard run explain` says why."
      - alert: SparkyardShortOfWorkers
        expr: max by (engine) (sparkyard_engine_pending_cu) > 0 and max by (engine) (sparkyard_engine_capacity_cu < sparkyard_engine_max_cu)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Engine {{ $labels.engine }} has work that fits its quotas and no worker for it"
          description: "See `sparkyard engine workers` and `sparkyard autoscale log`."
      - alert: SparkyardRunsLost
        expr: sum by (group, cause) (increase(sparkyard_group_failures_total{cause=~"launch|lost|disk_full|unplaceable"}[30m])) > 3
        labels: {severity: warning}
        annotations:
          summary: "Runs of group {{ $labels.group }} fail outside their own code: {{ $labels.cause }}"
          description: "`sparkyard run list --state failed` shows each cause."
      - alert: SparkyardApplicationFailed
        expr: max by (application, group) (sparkyard_application_failed) == 1
        labels: {severity: warning}
        annotations:
          summary: "The last run of application {{ $labels.application }} failed"
          description: "`sparkyard run list --group {{ $labels.group }} --state failed` shows the cause. The alert ends when a run succeeds."
      - alert: SparkyardRunCrashLooping
        expr: max by (run, name, group, application) (sparkyard_run_crash_loop_failures) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} ({{ $labels.run }}) has failed {{ $value }} times in a row"
          description: "See `sparkyard run status {{ $labels.run }}`, and `sparkyard run logs {{ $labels.run }} --stderr --tail 100`."
      - alert: SparkyardSupervisedRunFailed
        expr: max by (run, name, group, application, cause) (sparkyard_supervised_run_failed_timestamp_seconds) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} ({{ $labels.run }}) has failed, and is not restarted any more"
          description: "`sparkyard run status {{ $labels.run }}` says why. Its owner starts it again with `sparkyard run rerun {{ $labels.run }} --detach`."
      - alert: SparkyardBudgetLow
        expr: max by (group) (sparkyard_budget_state{state="warning"}) == 1
        labels: {severity: info}
        annotations:
          summary: "The budget of group {{ $labels.group }} has reached its warning"
          description: "`sparkyard budget` says when it will run out."
      - alert: SparkyardBudgetSpent
        expr: max by (group) (sparkyard_budget_state{state="spent"}) == 1
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} has spent its budget, and admits nothing"
          description: "Raise the budget, or wait for its next period. `sparkyard budget` says when that begins."
      - alert: SparkyardUserBudgetLow
        expr: max by (state) (sparkyard_user_budgets{state=~"warning|spent"}) > 0
        labels: {severity: info}
        annotations:
          summary: "A user's budget is in the state {{ $labels.state }}"
          description: "`sparkyard budget` tells an admin whose."
      - alert: SparkyardPoolFailed
        expr: max by (pool) (sparkyard_pool_failed) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} cannot warm its slots"
          description: "`sparkyard pool status` gives the reason."
      - alert: SparkyardPoolStartsCold
        expr: >-
          sum by (pool) (increase(sparkyard_pool_starts_total{start="warm"}[1h]))
          / (sum by (pool) (increase(sparkyard_pool_starts_total[1h])) >= 10) < 0.5
        labels: {severity: info}
        annotations:
          summary: "Most runs in pool {{ $labels.pool }} start cold"
          description: "`sparkyard run status` says why a run did. The pool may need a higher min."

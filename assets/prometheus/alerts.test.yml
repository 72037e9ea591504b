# Each alert fires for the series in trouble, and not for the healthy one beside it.

rule_files:
  - alerts.yml

evaluation_interval: 15s

tests:
  - interval: 15s
    input_series:
      - { series: 'sparktop_finding{name="api",kind="backlog"}', values: 1x60 }
      - { series: 'sparktop_finding{name="fine",kind="backlog"}', values: 0x60 }
      - { series: 'sparktop_longest_hold_seconds{name="api",site="main.rs:41"}', values: 15+15x60 }
      - { series: 'sparktop_longest_hold_seconds{name="fine",site="main.rs:9"}', values: 0.02x60 }
      - { series: 'sparktop_tasks_ready{name="api"}', values: 7x60 }
      - { series: 'sparktop_tasks_runs_total{name="api"}', values: 100x60 }
      - { series: 'sparktop_tasks_ready{name="fine"}', values: 7x60 }
      - { series: 'sparktop_tasks_runs_total{name="fine"}', values: 0+100x60 }
      - { series: 'sparktop_tasks_ready{name="idle"}', values: 0x60 }
      - { series: 'sparktop_tasks_runs_total{name="idle"}', values: 100x60 }
      - { series: 'sparktop_ready_wait_seconds_bucket{name="api",le="0.1"}', values: 0+90x60 }
      - { series: 'sparktop_ready_wait_seconds_bucket{name="api",le="0.25"}', values: 0+100x60 }
      - { series: 'sparktop_ready_wait_seconds_bucket{name="api",le="+Inf"}', values: 0+100x60 }
      - { series: 'sparktop_ready_wait_seconds_bucket{name="fine",le="0.1"}', values: 0+999x60 }
      - { series: 'sparktop_ready_wait_seconds_bucket{name="fine",le="0.25"}', values: 0+1000x60 }
      - { series: 'sparktop_ready_wait_seconds_bucket{name="fine",le="+Inf"}', values: 0+1000x60 }
      - { series: 'sparktop_tasks_panicked_total{name="api"}', values: 0x30 1x30 }
      - { series: 'sparktop_tasks_panicked_total{name="fine"}', values: 3x60 }
      - { series: 'sparktop_state{name="api",pid="7",state="silent"}', values: 1x60 }
      - { series: 'sparktop_state{name="fine",pid="8",state="silent"}', values: 0x39 1x20 }
      - { series: 'sparktop_state{name="api",pid="6",state="gone"}', values: 0x8 1x3 stale }
      - { series: 'sparktop_state{name="fine",pid="8",state="gone"}', values: 0x60 }
    alert_rule_test:
      - eval_time: 15s
        alertname: SparktopTaskHoldsProcessor
        exp_alerts:
          - exp_labels: { severity: warning, name: api, site: "main.rs:41" }
            exp_annotations:
              summary: "api: a task from main.rs:41 has held a processor for 30s"
      - eval_time: 10m
        alertname: SparktopFinding
        exp_alerts:
          - exp_labels: { severity: warning, name: api, kind: backlog }
            exp_annotations:
              summary: "api has the finding backlog; `sparktop report` says where, and what to try"
      - eval_time: 10m
        alertname: SparktopStalled
        exp_alerts:
          - exp_labels: { severity: critical, name: api }
            exp_annotations:
              summary: "api runs no tasks: they wait, or every processor is stuck in one"
      - eval_time: 10m
        alertname: SparktopTasksWaitLong
        exp_alerts:
          - exp_labels: { severity: warning, name: api }
            exp_annotations:
              summary: "api: 1% of ready tasks wait over 235ms for a processor"
      - eval_time: 10m
        alertname: SparktopTasksPanic
        exp_alerts:
          - exp_labels: { severity: warning, name: api }
            exp_annotations:
              summary: "api: tasks have panicked in the last 5 minutes"
      - eval_time: 10m
        alertname: SparktopProgramSilent
        exp_alerts:
          - exp_labels: { severity: critical, name: api, pid: "7", state: silent }
            exp_annotations:
              summary: api (pid 7) sends no frames; it may be stopped
      - eval_time: 10m
        alertname: SparktopProgramDied
        exp_alerts:
          - exp_labels: { severity: warning, name: api, pid: "6", state: gone }
            exp_annotations:
              summary: api (pid 6) was killed or has crashed

  - interval: 15s
    input_series:
      - { series: 'up{job="sparktop",instance="a"}', values: 0x60 }
      - { series: 'up{job="sparktop",instance="fine"}', values: 1x60 }
      - { series: 'sparktop_daemon_store_failing{instance="b"}', values: 1x60 }
      - { series: 'sparktop_daemon_store_failing{instance="fine"}', values: 0x60 }
      - { series: 'sparktop_daemon_refusals{instance="c"}', values: 2x60 }
      - { series: 'sparktop_daemon_refusals{instance="fine"}', values: 0x60 }
    alert_rule_test:
      - eval_time: 11m
        alertname: SparktopDaemonDown
        exp_alerts:
          - exp_labels: { severity: warning, job: sparktop, instance: a }
            exp_annotations:
              summary: The daemon at a cannot be scraped
      - eval_time: 11m
        alertname: SparktopHistoryIsLost
        exp_alerts:
          - exp_labels: { severity: warning, instance: b }
            exp_annotations:
              summary: The daemon at b cannot store history; /healthz says why
      - eval_time: 11m
        alertname: SparktopProgramNotCollected
        exp_alerts:
          - exp_labels: { severity: warning, instance: c }
            exp_annotations:
              summary: The daemon at c cannot use some sockets or folders; its log names them

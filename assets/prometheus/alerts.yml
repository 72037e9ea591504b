# The thresholds suit a service that answers requests. `promtool test rules alerts.test.yml` tests them.

groups:
  - name: sparktop-programs
    rules:
      - alert: SparktopTaskHoldsProcessor
        expr: sparktop_longest_hold_seconds > 5
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}: a task{{ with $labels.site }} from {{ . }}{{ end }} has held a processor for {{ $value | humanizeDuration }}"

      - alert: SparktopFinding
        expr: sparktop_finding == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} has the finding {{ $labels.kind }}; `sparktop report` says where, and what to try"

      - alert: SparktopStalled
        # Stable Tokio counts neither ready tasks nor polls, and Go counts time slices.
        expr: >
          (sparktop_tasks_ready > 0 and rate(sparktop_tasks_runs_total[1m]) == 0)
          or (sparktop_tasks_ready > 0 and rate(sparktop_tasks_slices_total[1m]) == 0)
          or (sparktop_all_held_seconds > 5 unless rate(sparktop_tasks_runs_total[1m]) > 0)
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.name }} runs no tasks: they wait, or every processor is stuck in one"

      # Only sparktop's own runtime has what these two need.
      - alert: SparktopTasksWaitLong
        expr: histogram_quantile(0.99, rate(sparktop_ready_wait_seconds_bucket[5m])) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}: 1% of ready tasks wait over {{ $value | humanizeDuration }} for a processor"

      - alert: SparktopTasksPanic
        expr: increase(sparktop_tasks_panicked_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }}: tasks have panicked in the last 5 minutes"

      - alert: SparktopProgramSilent
        expr: sparktop_state{state="silent"} == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.name }} (pid {{ $labels.pid }}) sends no frames; it may be stopped"

      - alert: SparktopProgramDied
        expr: max_over_time(sparktop_state{state="gone"}[10m]) == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} (pid {{ $labels.pid }}) was killed or has crashed"

  - name: sparktop-daemon
    rules:
      - alert: SparktopDaemonDown
        expr: up{job="sparktop"} == 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "The daemon at {{ $labels.instance }} cannot be scraped"

      - alert: SparktopHistoryIsLost
        expr: sparktop_daemon_store_failing == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The daemon at {{ $labels.instance }} cannot store history; /healthz says why"

      - alert: SparktopProgramNotCollected
        expr: sparktop_daemon_refusals > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The daemon at {{ $labels.instance }} cannot use some sockets or folders; its log names them"

# Prometheus rules for the output of `statekeep verify --format prometheus`.
groups:
  - name: statekeep
    rules:
      - alert: QueryCannotRestart
        expr: statekeep_verdict{verdict="cannot_restart"} == 1
        labels: {severity: page}
        annotations:
          summary: "Do not stop the query at {{ $labels.path }}. Run statekeep verify on it."
      - alert: CheckpointDamaged
        expr: statekeep_verdict{verdict="damaged"} == 1
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.path }} is damaged, and its query can still restart."
      - alert: CheckpointNotChecked
        expr: statekeep_verdict{verdict="check_failed"} == 1
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.path }} cannot be checked."
      - alert: QueryStalled
        expr: statekeep_findings{kind="stalled"} > 0
        labels: {severity: page}
        annotations:
          summary: "The query at {{ $labels.path }} has committed no batch within --max-age."
      - alert: WatermarkFallsBehind
        expr: statekeep_watermark_lag_seconds > 6 * 3600
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "The watermark at {{ $labels.path }} is {{ $value | humanizeDuration }} behind."
      - alert: WatermarkIsInTheFuture
        expr: statekeep_findings{kind="future_watermark"} > 0
        labels: {severity: page}
        annotations:
          summary: "The query at {{ $labels.path }} drops its input as late. Run statekeep verify on it."
      - alert: LogsWereCutBack
        expr: statekeep_findings{kind="later_state"} > 0
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.path }} has state of batches that its logs lack. Run statekeep verify on it."
      - alert: StateIsGone
        expr: statekeep_state_bytes == 0 and max_over_time(statekeep_state_bytes[1d]) > 0
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.path }} had state, and now has none."
      - alert: CheckpointIsGone
        expr: max_over_time(statekeep_verdict{verdict="ok"}[1d]) unless statekeep_verdict
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.path }} is no longer found."
      - alert: StateHasDoubled
        expr: statekeep_state_bytes > 1e9 and statekeep_state_bytes > 2 * (statekeep_state_bytes offset 1d)
        for: 2h
        labels: {severity: ticket}
        annotations:
          summary: "The state at {{ $labels.path }} has doubled in a day. Run statekeep stats on it."
      - alert: SnapshotsAreNotTaken
        expr: statekeep_replay_depth > 200
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "A restart at {{ $labels.path }} would replay {{ $value }} change files."
      - alert: ChecksHaveStopped
        expr: time() - statekeep_check_timestamp_seconds > 3600 or absent(statekeep_check_timestamp_seconds)
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "No check of the checkpoints has finished for an hour."

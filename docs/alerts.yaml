# Example Prometheus rules for every prod market. telemetry.md explains them.
# Each step reports once a night, so every expression looks back to its last sample.
groups:
  - name: forecourt
    rules:
      - alert: ForecourtCheckRed
        expr: last_over_time(forecourt_check_passed{deployment="prod"}[36h]) == 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.market }}: {{ $labels.check }} is red"
          description: forecourt report lists the models, and forecourt explain --model says why.

      - alert: ForecourtGuardRefused
        expr: last_over_time(forecourt_step_exit_code{deployment="prod"}[36h]) == 4
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.market }}: a guard or the audit refused {{ $labels.step }}, and nothing was written"
          description: The step's log names the guard or the figure. Run the step with --dry-run to see what it would change.

      - alert: ForecourtNightRefused
        # Rows that were only late arrive, and a retry clears it, within three hours.
        expr: last_over_time(forecourt_audit_refused{deployment="prod"}[36h]) == 1
        for: 3h
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.market }}: the inputs of {{ $labels.step }} are unlike the last accepted ones"
          description: Nothing was written. The step's log and forecourt report say which figure moved.

      - alert: ForecourtFeedFrozen
        # A feed that rests over a weekend reaches 2.
        expr: last_over_time(forecourt_audit_frozen_days{deployment="prod"}[36h]) >= 3
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.market }}: the inventory has not changed for {{ $value }} days"
          description: Rules are still published, from old stock. Ask the feed's owner.

      - alert: ForecourtStepFailed
        # Not 0, a check's 3 or a guard's 4. A retry that succeeds within three hours clears it.
        expr: last_over_time(forecourt_step_exit_code{deployment="prod"}[36h]) != 0 != 3 != 4
        for: 3h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.market }}: {{ $labels.step }} exited with {{ $value }}"

      - alert: ForecourtNoSync
        # A collection that is no longer synced drops out after 14 days.
        expr: >-
          time()
          - max by (market, collection) (max_over_time(forecourt_sync_last_success_seconds{deployment="prod"}[14d]))
          > 36 * 3600
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.market }}: {{ $labels.collection }} was last synced {{ $value | humanizeDuration }} ago"
          description: The ordering app is serving old rules. Look for a failed, halted or suspended workflow.

      - alert: ForecourtSilent
        # With no samples at all, none of the rules above can fire.
        expr: absent_over_time(forecourt_step_exit_code{deployment="prod"}[36h])
        labels:
          severity: warning
        annotations:
          summary: No step of any market has reported in 36 hours

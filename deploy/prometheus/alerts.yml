# Test a change with `promtool test rules alerts_test.yml`.
groups:
  - name: shardfeed
    rules:
      - alert: ShardfeedDown
        expr: up{job="shardfeed"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The daemon on {{ $labels.instance }} does not answer."
          runbook: docs/runbook.md#a-daemon-is-down

      - alert: ShardfeedRestarting
        expr: changes(process_start_time_seconds{job="shardfeed"}[15m]) > 2
        labels: {severity: warning}
        annotations:
          summary: "The daemon on {{ $labels.instance }} keeps restarting."
          runbook: docs/runbook.md#a-daemon-keeps-restarting

      - alert: ShardfeedStalled
        expr: shardfeed_rank_wait_ratio == 1 and rate(shardfeed_samples_total[2m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A rank on {{ $labels.instance }} gets no batches."
          runbook: docs/runbook.md#training-gets-no-batches

      - alert: ShardfeedTrainingWaits
        expr: avg_over_time(shardfeed_rank_wait_ratio[5m]) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A rank on {{ $labels.instance }} waits for data {{ $value | humanizePercentage }} of the time."
          runbook: docs/runbook.md#training-waits-for-data

      - alert: ShardfeedStraggler
        expr: avg_over_time(shardfeed_stragglers[5m]) > 0.8
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A rank on {{ $labels.instance }} holds its job back."
          runbook: docs/runbook.md#one-rank-is-behind

      - alert: ShardfeedRanksMissing
        expr: shardfeed_ranks{state="meeting"} > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "Ranks on {{ $labels.instance }} are waiting for the rest of their job."
          runbook: docs/runbook.md#a-job-does-not-start

      - alert: ShardfeedCacheTooSmall
        expr: |-
          shardfeed_cache_needed_bytes > shardfeed_cache_budget_bytes
          and rate(shardfeed_cache_misses_total[5m]) > 0
          and avg_over_time(shardfeed_rank_wait_ratio[5m]) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Training waits on {{ $labels.instance }}, whose cache needs {{ $value | humanize }}B."
          runbook: docs/runbook.md#the-cache-is-too-small

      - alert: ShardfeedCacheFailing
        expr: |-
          rate(shardfeed_cache_dropped_values_total[5m]) > rate(shardfeed_cache_misses_total[5m]) / 2
          and shardfeed_cache_needed_bytes < shardfeed_cache_budget_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The cache on {{ $labels.instance }} has room and drops what it is given."
          runbook: docs/runbook.md#the-cache-loses-data

      - alert: ShardfeedCacheDamaged
        expr: increase(shardfeed_cache_damaged_databases_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The cache on {{ $labels.instance }} found damage and started afresh."
          runbook: docs/runbook.md#the-cache-loses-data

      - alert: ShardfeedBadSamples
        expr: increase(shardfeed_bad_samples_total[15m]) > 0
        labels: {severity: info}
        annotations:
          summary: "The daemon on {{ $labels.instance }} cannot read some samples."
          runbook: docs/runbook.md#samples-are-unreadable

      - alert: ShardfeedMemberLost
        expr: max by (job) (shardfeed_members{state="lost"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Members lost from the cluster: {{ $value }}."
          runbook: docs/runbook.md#a-member-is-missing

      - alert: ShardfeedCannotJoin
        expr: shardfeed_cluster_problems > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The daemon on {{ $labels.instance }} cannot reach some of its cluster."
          runbook: docs/runbook.md#a-member-is-missing

      - alert: ShardfeedVersionsDiffer
        expr: count by (job) (count by (job, version) (shardfeed_build_info)) > 1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "The daemons run {{ $value }} different releases."
          runbook: docs/runbook.md#versions-differ

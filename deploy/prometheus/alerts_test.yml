# In each test the alert is quiet at first, and then fires for ash, or for the cluster, and for nothing else.
rule_files: [alerts.yml]
evaluation_interval: 30s
tests:
  - name: one missed scrape is no outage
    interval: 1m
    input_series:
      - {series: 'up{job="shardfeed", instance="ash"}', values: 1 0x10}
      - {series: 'up{job="shardfeed", instance="elm"}', values: 1 1 1 1 0 1x10}
    alert_rule_test:
      - {alertname: ShardfeedDown, eval_time: 2m}
      - alertname: ShardfeedDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: shardfeed, instance: ash}
            exp_annotations:
              summary: "The daemon on ash does not answer."
              runbook: docs/runbook.md#a-daemon-is-down

  - name: an upgrade is one restart
    interval: 1m
    input_series:
      - {series: 'process_start_time_seconds{job="shardfeed", instance="ash"}', values: 0+60x10}
      - {series: 'process_start_time_seconds{job="shardfeed", instance="elm"}', values: 0 60x10}
    alert_rule_test:
      - {alertname: ShardfeedRestarting, eval_time: 2m}
      - alertname: ShardfeedRestarting
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardfeed, instance: ash}
            exp_annotations:
              summary: "The daemon on ash keeps restarting."
              runbook: docs/runbook.md#a-daemon-keeps-restarting

  - name: an idle daemon and a slow one are not stalled
    interval: 1m
    input_series:
      - {series: 'shardfeed_rank_wait_ratio{job="shardfeed", instance="ash"}', values: 1x10}
      - {series: 'shardfeed_samples_total{job="shardfeed", instance="ash"}', values: 500x10}
      - {series: 'shardfeed_rank_wait_ratio{job="shardfeed", instance="beech"}', values: 0x10}
      - {series: 'shardfeed_samples_total{job="shardfeed", instance="beech"}', values: 500x10}
      - {series: 'shardfeed_rank_wait_ratio{job="shardfeed", instance="elm"}', values: 1x10}
      - {series: 'shardfeed_samples_total{job="shardfeed", instance="elm"}', values: 0+5x10}
    alert_rule_test:
      - {alertname: ShardfeedStalled, eval_time: 4m}
      - alertname: ShardfeedStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: shardfeed, instance: ash}
            exp_annotations:
              summary: "A rank on ash gets no batches."
              runbook: docs/runbook.md#training-gets-no-batches

  - name: a short cold epoch passes
    interval: 1m
    input_series:
      - {series: 'shardfeed_rank_wait_ratio{job="shardfeed", instance="ash"}', values: 0.25x30}
      - {series: 'shardfeed_rank_wait_ratio{job="shardfeed", instance="elm"}', values: 0.9x5 0.01x25}
    alert_rule_test:
      - {alertname: ShardfeedTrainingWaits, eval_time: 14m}
      - alertname: ShardfeedTrainingWaits
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardfeed, instance: ash}
            exp_annotations:
              summary: "A rank on ash waits for data 25% of the time."
              runbook: docs/runbook.md#training-waits-for-data

  - name: ranks may take turns at being last
    interval: 1m
    input_series:
      - {series: 'shardfeed_stragglers{job="shardfeed", instance="ash"}', values: 1x30}
      - {series: 'shardfeed_stragglers{job="shardfeed", instance="elm"}', values: 1x10 0x3 1x15}
    alert_rule_test:
      - {alertname: ShardfeedStraggler, eval_time: 14m}
      - alertname: ShardfeedStraggler
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardfeed, instance: ash}
            exp_annotations:
              summary: "A rank on ash holds its job back."
              runbook: docs/runbook.md#one-rank-is-behind

  - name: a short meeting is normal
    interval: 1m
    input_series:
      - {series: 'shardfeed_ranks{job="shardfeed", instance="ash", state="meeting"}', values: 8x10}
      - {series: 'shardfeed_ranks{job="shardfeed", instance="elm", state="meeting"}', values: 0 0 0 8 8 0x5}
      - {series: 'shardfeed_ranks{job="shardfeed", instance="elm", state="running"}', values: 8x10}
    alert_rule_test:
      - {alertname: ShardfeedRanksMissing, eval_time: 2m}
      - alertname: ShardfeedRanksMissing
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardfeed, instance: ash, state: meeting}
            exp_annotations:
              summary: "Ranks on ash are waiting for the rest of their job."
              runbook: docs/runbook.md#a-job-does-not-start

  - name: a small cache that keeps nobody waiting is fine, and so is one that is filling
    interval: 1m
    input_series:
      - {series: 'shardfeed_cache_needed_bytes{job="shardfeed", instance="ash"}', values: 2e11x30}
      - {series: 'shardfeed_cache_budget_bytes{job="shardfeed", instance="ash"}', values: 1e11x30}
      - {series: 'shardfeed_cache_misses_total{job="shardfeed", instance="ash"}', values: 0+600x30}
      - {series: 'shardfeed_rank_wait_ratio{job="shardfeed", instance="ash"}', values: 0.3x30}
      - {series: 'shardfeed_cache_needed_bytes{job="shardfeed", instance="beech"}', values: 2e11x30}
      - {series: 'shardfeed_cache_budget_bytes{job="shardfeed", instance="beech"}', values: 1e11x30}
      - {series: 'shardfeed_cache_misses_total{job="shardfeed", instance="beech"}', values: 0+600x30}
      - {series: 'shardfeed_rank_wait_ratio{job="shardfeed", instance="beech"}', values: 0x30}
      - {series: 'shardfeed_cache_needed_bytes{job="shardfeed", instance="elm"}', values: 5e10x30}
      - {series: 'shardfeed_cache_budget_bytes{job="shardfeed", instance="elm"}', values: 1e11x30}
      - {series: 'shardfeed_cache_misses_total{job="shardfeed", instance="elm"}', values: 0+600x30}
      - {series: 'shardfeed_rank_wait_ratio{job="shardfeed", instance="elm"}', values: 0.3x30}
    alert_rule_test:
      - {alertname: ShardfeedCacheTooSmall, eval_time: 14m}
      - alertname: ShardfeedCacheTooSmall
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardfeed, instance: ash}
            exp_annotations:
              summary: "Training waits on ash, whose cache needs 200GB."
              runbook: docs/runbook.md#the-cache-is-too-small

  - name: a full cache drops values by design
    interval: 1m
    input_series:
      - {series: 'shardfeed_cache_needed_bytes{job="shardfeed", instance="ash"}', values: 5e10x30}
      - {series: 'shardfeed_cache_budget_bytes{job="shardfeed", instance="ash"}', values: 1e11x30}
      - {series: 'shardfeed_cache_misses_total{job="shardfeed", instance="ash"}', values: 0+600x30}
      - {series: 'shardfeed_cache_dropped_values_total{job="shardfeed", instance="ash"}', values: 0+500x30}
      - {series: 'shardfeed_cache_needed_bytes{job="shardfeed", instance="elm"}', values: 2e11x30}
      - {series: 'shardfeed_cache_budget_bytes{job="shardfeed", instance="elm"}', values: 1e11x30}
      - {series: 'shardfeed_cache_misses_total{job="shardfeed", instance="elm"}', values: 0+600x30}
      - {series: 'shardfeed_cache_dropped_values_total{job="shardfeed", instance="elm"}', values: 0+500x30}
    alert_rule_test:
      - {alertname: ShardfeedCacheFailing, eval_time: 14m}
      - alertname: ShardfeedCacheFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardfeed, instance: ash}
            exp_annotations:
              summary: "The cache on ash has room and drops what it is given."
              runbook: docs/runbook.md#the-cache-loses-data

  - name: old damage is forgotten
    interval: 1m
    input_series:
      - {series: 'shardfeed_cache_damaged_databases_total{job="shardfeed", instance="ash"}', values: 0x4 1x10}
      - {series: 'shardfeed_cache_damaged_databases_total{job="shardfeed", instance="elm"}', values: 1x15}
    alert_rule_test:
      - {alertname: ShardfeedCacheDamaged, eval_time: 3m}
      - alertname: ShardfeedCacheDamaged
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardfeed, instance: ash}
            exp_annotations:
              summary: "The cache on ash found damage and started afresh."
              runbook: docs/runbook.md#the-cache-loses-data

  - name: a restart is not a new bad sample
    interval: 1m
    input_series:
      - {series: 'shardfeed_bad_samples_total{job="shardfeed", instance="ash"}', values: 0x4 3x10}
      - {series: 'shardfeed_bad_samples_total{job="shardfeed", instance="elm"}', values: 7x4 0x10}
    alert_rule_test:
      - {alertname: ShardfeedBadSamples, eval_time: 3m}
      - alertname: ShardfeedBadSamples
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: info, job: shardfeed, instance: ash}
            exp_annotations:
              summary: "The daemon on ash cannot read some samples."
              runbook: docs/runbook.md#samples-are-unreadable

  - name: all members that miss one raise a single alert
    interval: 1m
    input_series:
      - {series: 'shardfeed_members{job="shardfeed", instance="ash", state="lost"}', values: 1x10}
      - {series: 'shardfeed_members{job="shardfeed", instance="elm", state="lost"}', values: 1x10}
      - {series: 'shardfeed_members{job="shardfeed", instance="elm", state="alive"}', values: 2x10}
    alert_rule_test:
      - {alertname: ShardfeedMemberLost, eval_time: 4m}
      - alertname: ShardfeedMemberLost
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardfeed}
            exp_annotations:
              summary: "Members lost from the cluster: 1."
              runbook: docs/runbook.md#a-member-is-missing

  - name: a seed may start late
    interval: 1m
    input_series:
      - {series: 'shardfeed_cluster_problems{job="shardfeed", instance="ash"}', values: 1x15}
      - {series: 'shardfeed_cluster_problems{job="shardfeed", instance="elm"}', values: 1x5 0x10}
    alert_rule_test:
      - {alertname: ShardfeedCannotJoin, eval_time: 9m}
      - alertname: ShardfeedCannotJoin
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: shardfeed, instance: ash}
            exp_annotations:
              summary: "The daemon on ash cannot reach some of its cluster."
              runbook: docs/runbook.md#a-member-is-missing

  - name: an upgrade may take an hour
    interval: 1m
    input_series:
      - {series: 'shardfeed_build_info{job="shardfeed", instance="ash", version="0.1.0"}', values: 1x70}
      - {series: 'shardfeed_build_info{job="shardfeed", instance="beech", version="0.1.0"}', values: 1x70}
      - {series: 'shardfeed_build_info{job="shardfeed", instance="elm", version="0.2.0"}', values: 1x70}
    alert_rule_test:
      - {alertname: ShardfeedVersionsDiffer, eval_time: 59m}
      - alertname: ShardfeedVersionsDiffer
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: info, job: shardfeed}
            exp_annotations:
              summary: "The daemons run 2 different releases."
              runbook: docs/runbook.md#versions-differ

# The rules and the Grafana dashboard expect the job to be named shardfeed.
global:
  scrape_interval: 10s # The gauges of ranks cover the last ten seconds.
  evaluation_interval: 30s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: shardfeed
    static_configs:
      - targets: ["127.0.0.1:9464"]
    # On Kubernetes, instead:
    # dns_sd_configs:
    #   - {names: [shardfeed.shardfeed.svc.cluster.local], type: A, port: 9464}

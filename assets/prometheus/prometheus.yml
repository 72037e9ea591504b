# Scrapes `sparktop daemon`. For other machines, add a target each, and give their daemons a
# --listen address that Prometheus can reach.

global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: sparktop
    static_configs:
      - targets: ["127.0.0.1:9477"]

global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: cxr-screen
    static_configs:
      # With the compose file's gpu profile, add cxr-screen-gpu:8000.
      - targets: ["cxr-screen:8000"]

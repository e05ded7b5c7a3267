global:
  scrape_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: cxr-screen
    static_configs:
      # With the compose file's gpu profile, add cxr-screen-gpu:8000; with node, cxr-screen-node:8000.
      - targets: ["cxr-screen:8000"]

  # Found by name, so that there is no target, and no alert, without the pacs profile.
  - job_name: cxr-forwarder
    dns_sd_configs:
      - {names: [forwarder], type: A, port: 8000}

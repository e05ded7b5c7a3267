# serve run deploy/ray-serve.yaml
http_options:
  host: 127.0.0.1  # any other address needs CXR_API_KEYS in env_vars below
  port: 8000

logging_config:
  enable_access_log: false  # paths may hold a study's UID

applications:
  - name: cxr-screen
    import_path: cxr_screen.ray_serve:application
    runtime_env:
      env_vars:
        CXR_WORKERS: "1"  # keep equal to num_cpus
    deployments:
      - name: screen
        max_ongoing_requests: 8
        max_queued_requests: 64
        graceful_shutdown_timeout_s: 90
        ray_actor_options:
          num_cpus: 1
          num_gpus: 0  # on a GPU cluster, 0.25 puts four replicas on each GPU
        autoscaling_config:
          min_replicas: 2
          max_replicas: 16
          target_ongoing_requests: 3
          upscale_delay_s: 10
          downscale_delay_s: 300

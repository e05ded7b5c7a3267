# CXR_API_KEYS=... docker compose up           the service and Prometheus
#   --profile gpu                              adds a CUDA service on port 8001
#   --profile node                             adds a service that is a DICOM node; see docs/pacs.md
#   --profile pacs                             adds the Orthanc gateway instead
# Every port is published on loopback only, unless CXR_DICOM_ADDRESS says otherwise.

x-locked-down: &locked-down
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *locked-down
  stop_grace_period: 90s
  environment: &environment
    CXR_API_KEYS: ${CXR_API_KEYS:?set CXR_API_KEYS to a long random string}
    CXR_RESULTS_URL: ${CXR_RESULTS_URL:-}
    CXR_RESULTS_TOKEN: ${CXR_RESULTS_TOKEN:-}
    CXR_RESULTS_USERNAME: ${CXR_RESULTS_USERNAME:-}
    CXR_RESULTS_PASSWORD: ${CXR_RESULTS_PASSWORD:-}
    CXR_RESULTS_OBJECTS: ${CXR_RESULTS_OBJECTS:-}
    CXR_RESULTS_NEGATIVE_PICTURES: ${CXR_RESULTS_NEGATIVE_PICTURES:-}
    CXR_STOW_TASKS: ${CXR_STOW_TASKS:-}
    CXR_SCREEN_FOR_PROCESSING: ${CXR_SCREEN_FOR_PROCESSING:-}
    CXR_DICOM_AET: ${CXR_DICOM_AET:-}
    CXR_LOG_KEY: ${CXR_LOG_KEY:-}
  networks: [default, gateway]

services:
  cxr-screen:
    <<: *service
    build: {context: ., target: cpu}
    ports: ["127.0.0.1:8000:8000"]

  cxr-screen-gpu:
    <<: *service
    profiles: [gpu]
    build: {context: ., target: cuda}
    ports: ["127.0.0.1:8001:8000"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  cxr-screen-node:
    <<: *service
    profiles: [node]
    build: {context: ., target: cpu}
    command: [serve, --host, 0.0.0.0, --dicom-port, "11112"]
    environment:
      <<: *environment
      CXR_DICOM_CALLERS: ${CXR_DICOM_CALLERS:-}
    ports: ["${CXR_DICOM_ADDRESS:-127.0.0.1}:11112:11112"]

  prometheus:
    <<: *locked-down
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  # Its REST API is not published, and only the gateway network reaches it.
  orthanc:
    profiles: [pacs]
    image: orthancteam/orthanc:24.12.0
    restart: unless-stopped
    environment:
      DICOM_WEB_PLUGIN_ENABLED: "true"
    ports: ["${CXR_DICOM_ADDRESS:-127.0.0.1}:4242:4242"]
    networks: [gateway]
    volumes:
      - ./deploy/orthanc/orthanc.json:/etc/orthanc/orthanc.json:ro
      - orthanc:/var/lib/orthanc/db

  forwarder:
    <<: *service
    profiles: [pacs]
    build: {context: ., target: cpu}
    # This Orthanc is only a queue, hence --delete. The image's health check asks port 8000.
    entrypoint: [cxr-screen, forward, --delete, --orthanc, "http://orthanc:8042", --url, "http://cxr-screen:8000"]
    command: [--host, 0.0.0.0, --port, "8000"]
    init: true
    depends_on: [orthanc, cxr-screen]

networks:
  gateway: {}

volumes:
  orthanc: {}
  prometheus: {}

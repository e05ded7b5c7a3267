# CXR_API_KEYS=... docker compose up           the service and Prometheus
#   --profile gpu                              adds a CUDA service on port 8001
#   --profile pacs                             adds the Orthanc gateway; see docs/pacs.md
# Every port is published on loopback only, unless CXR_DICOM_ADDRESS says otherwise.

x-locked-down: &locked-down
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *locked-down
  stop_grace_period: 90s
  environment:
    CXR_API_KEYS: ${CXR_API_KEYS:?set CXR_API_KEYS to a long random string}
    CXR_RESULTS_URL: ${CXR_RESULTS_URL:-}
    CXR_RESULTS_TOKEN: ${CXR_RESULTS_TOKEN:-}
    CXR_RESULTS_USERNAME: ${CXR_RESULTS_USERNAME:-}
    CXR_RESULTS_PASSWORD: ${CXR_RESULTS_PASSWORD:-}
    CXR_STOW_TASKS: ${CXR_STOW_TASKS:-}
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
    command: [forward, --orthanc, "http://orthanc:8042", --url, "http://cxr-screen:8000"]
    init: true
    healthcheck: {disable: true}
    depends_on: [orthanc, cxr-screen]

networks:
  gateway: {}

volumes:
  orthanc: {}
  prometheus: {}

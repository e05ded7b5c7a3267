groups:
  - name: cxr-screen
    rules:
      - alert: CxrScreenDown
        expr: up{job="cxr-screen"} == 0
        for: 2m
        annotations:
          summary: The service does not answer.
      - alert: CxrScreenFailing
        expr: sum by (instance) (increase(cxr_requests_total{outcome="internal_error"}[10m])) > 0
        annotations:
          summary: Requests end in internal errors. The log has the place.
      - alert: CxrScreenOverloaded
        expr: sum by (instance) (rate(cxr_requests_total{outcome="overloaded"}[5m])) > 0
        for: 10m
        annotations:
          summary: Films are being turned away. Add a replica.
      - alert: CxrScreenResultsUndelivered
        expr: sum by (instance) (increase(cxr_stow_instances_total{outcome=~"undelivered|rejected"}[10m])) > 0
        for: 5m
        annotations:
          summary: Results do not reach CXR_RESULTS_URL.
      - alert: CxrScreenFilmsUnread
        expr: sum by (instance) (increase(cxr_stow_instances_total{outcome=~"unreadable|not_analysed"}[1h])) > 0
        annotations:
          summary: Films from the PACS could not be screened. The log has the reasons.
      - alert: CxrScreenManyIndeterminate
        expr: >
          sum(increase(cxr_results_total{class="indeterminate"}[6h])) / sum(increase(cxr_results_total[6h])) > 0.15
          and sum(increase(cxr_results_total[6h])) > 50
        annotations:
          summary: Many films cannot be measured. The films being sent may have changed.

  - name: cxr-forwarder
    rules:
      - alert: CxrForwarderDown
        expr: max(max_over_time(up{job="cxr-forwarder"}[1d])) unless max(cxr_forward_gateway_up) == 1
        for: 2m
        annotations:
          summary: The forwarder has stopped, or cannot reach its Orthanc.
      - alert: CxrForwarderFilmWaiting
        expr: cxr_forward_oldest_seconds > 900
        annotations:
          summary: A film has waited in the gateway for more than 15 minutes.
      - alert: CxrForwarderBacklog
        expr: cxr_forward_backlog > 100
        for: 10m
        annotations:
          summary: Films reach the gateway faster than they are screened.
      - alert: CxrForwarderFilmFailed
        expr: increase(cxr_forward_films_total{outcome="failed"}[1h]) > 0
        annotations:
          summary: A film failed for good. Put the cause right, then run the forwarder with --redo.

# Each deployment is one scrape job, with "reviewstream" in its name. Every server exports the same
# readings of the shared state, so no rule adds them up. Page on severity "critical" only.
groups:
  - name: reviewstream
    rules:
      - record: job:reviewstream_lag:max
        expr: max by (job) (reviewstream_lag{stage=~"reviews|analysed"})

      - record: job:reviewstream_event_to_visible_seconds:median5m
        expr: |
          histogram_quantile(0.5,
            max by (job, le) (sum without (worker) (rate(reviewstream_event_to_visible_seconds_bucket[5m]))))

      # A few events may wait long, so the delay counts beside their number.
      - record: job:reviewstream_behind
        expr: |
          group by (job) (job:reviewstream_lag:max > 10000 or job:reviewstream_event_to_visible_seconds:median5m > 60)

      # Old reviews are over a quarter of the events. Or else events flow with no live review among them,
      # as when a catalogue is loaded or a dump is sent again.
      - record: job:reviewstream_backfilling
        expr: |
          group by (job) (rate(reviewstream_backfilled_total[5m]) > rate(reviewstream_events_total[5m]) / 4)
          or group by (job) (rate(reviewstream_event_to_visible_seconds_count[5m]) > 0)
            unless on (job) changes(reviewstream_mae{model="served", window="short", traffic="live"}[5m]) > 0

      - record: job:reviewstream_rejects:increase15m
        expr: max by (job) (sum without (field) (increase(reviewstream_rejects_total[15m])))

      # Not increase(), which takes a rebuild's counting up from zero for new alarms.
      - alert: ReviewstreamMaeDrift
        expr: |
          max by (job) (reviewstream_drift_alarms_total) > (
            max by (job) (max_over_time(reviewstream_drift_alarms_total[6h] offset 30m))
            or min by (job) (min_over_time(reviewstream_drift_alarms_total[30m]))
          )
        labels: {severity: warning}
        annotations:
          summary: The error on live reviews has risen, and a retraining was asked for
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamMaeAboveBaseline
        expr: |
          max by (job) (reviewstream_mae{model="served", window="long", traffic="live"})
            > 1.1 * max by (job) (reviewstream_mae{model="running_median", window="long", traffic="live"})
          and max by (job) (reviewstream_window_reviews{model="served", window="long", traffic="live"}) >= 2000
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Predictions for live reviews are worse than always answering the median
          runbook: docs/delivery.md#alerts

      # The same form as for drift, for the same reason.
      - alert: ReviewstreamMessagesLost
        expr: |
          max by (job, cause) (reviewstream_lost_messages_total) > (
            max by (job, cause) (max_over_time(reviewstream_lost_messages_total[6h] offset 1h))
            or min by (job, cause) (min_over_time(reviewstream_lost_messages_total[1h]))
          )
        labels: {severity: critical}
        annotations:
          summary: Kafka no longer has messages that it acknowledged ({{ $labels.cause }})
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamLag
        expr: job:reviewstream_behind unless job:reviewstream_backfilling
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Learning is behind the log, and no backfill explains it
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamLongBacklog
        expr: job:reviewstream_behind
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: Learning has been behind the log for six hours
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamStalled
        expr: |
          min by (job, role) (reviewstream_progress_age_seconds{role=~"analyser|learner|writer"}) > 60
          and min by (job, role) (reviewstream_heartbeat_age_seconds) <= 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.role }} is running, and makes no progress
          runbook: docs/delivery.md#alerts

      # A role that was stopped cleanly, or never started, has no series at all.
      - alert: ReviewstreamRoleDown
        expr: |
          group by (job, role) (
            label_replace(reviewstream_backend_up{backend="store"} == 1, "role", "analyser", "", "")
            or label_replace(reviewstream_backend_up{backend="store"} == 1, "role", "learner", "", "")
            or label_replace(reviewstream_backend_up{backend="store"} == 1, "role", "writer", "", "")
            or label_replace(reviewstream_backend_up{backend="store"} == 1, "role", "trainer", "", "")
          )
          unless min by (job, role) (reviewstream_heartbeat_age_seconds) <= 60
        for: 2m
        labels:
          severity: '{{ if eq $labels.role "trainer" }}warning{{ else }}critical{{ end }}'
        annotations:
          summary: No {{ $labels.role }} is reporting
          runbook: docs/delivery.md#alerts

      # Service discovery drops a dead server's target, so the job is remembered for a day.
      - alert: ReviewstreamServerDown
        expr: |
          group by (job) (last_over_time(up{job=~".*reviewstream.*"}[1d]))
          unless on (job) reviewstream_backend_up
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No server can be scraped, so no other alert can fire
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamBackendDown
        expr: max by (job, backend) (reviewstream_backend_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No server reaches the {{ $labels.backend }}
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamRejects
        expr: |
          job:reviewstream_rejects:increase15m >= 10
          and job:reviewstream_rejects:increase15m > 0.05 * max by (job) (increase(reviewstream_events_total[15m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: More than one event is rejected for every twenty accepted
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamStaleModel
        expr: |
          min by (job, model) (reviewstream_model_age_seconds) > 3 * 86400
          and max by (job, model) (reviewstream_model_unseen_events) >= 100
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.model }} model is over three days old, though events have come since
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamTrainingFailed
        expr: max by (job, model) (reviewstream_training_last_failed) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The last training of {{ $labels.model }} failed
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamCarefulReaderFailing
        expr: max by (job) (reviewstream_careful_reader_failing) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The careful reader cannot load its models, so only the compiled reader works
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamRisingComplaints
        expr: max by (job) (reviewstream_issues) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Complaints about an item are rising, and /v1/issues says which
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamSuspiciousBurst
        expr: max by (job) (reviewstream_open_bursts) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A suspicious burst of reviews awaits a verdict
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamInsightsDown
        expr: min by (job) (reviewstream_insights_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A server cannot read the archive, so it gives no insights and no quotes
          runbook: docs/delivery.md#alerts

      - record: job_placement:reviewstream_lists:max
        expr: max by (job, placement) (reviewstream_lists_total)

      - record: job_placement:reviewstream_clicks:max
        expr: max by (job, placement) (sum without (source) (reviewstream_outcomes_total{outcome="clicks"}))

      # The clicks that the last hour's lists would have had at the rate of the day before.
      - record: job_placement:reviewstream_clicks:expected1h
        expr: |
          increase(job_placement:reviewstream_lists:max[1h])
            * increase(job_placement:reviewstream_clicks:max[1d] offset 1h)
            / increase(job_placement:reviewstream_lists:max[1d] offset 1h)

      - alert: ReviewstreamClickThroughFall
        expr: |
          increase(job_placement:reviewstream_clicks:max[1h]) < job_placement:reviewstream_clicks:expected1h / 2
          and job_placement:reviewstream_clicks:expected1h >= 50
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Click-through of the placement {{ $labels.placement }} is under half of the last day's
          runbook: docs/delivery.md#alerts

      - alert: ReviewstreamOutcomesIncomplete
        expr: |
          sum by (job) (increase(reviewstream_lists_dropped_total[10m])) > 0
          or min by (job) (reviewstream_outcomes_age_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Served lists go unrecorded, or their outcomes are not being counted
          runbook: docs/delivery.md#alerts

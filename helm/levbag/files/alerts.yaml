# Prometheus rules for every levbag model. docs/runbook.md has an entry for each alert.
# Every selector matches all models in the same words, which the chart narrows to its own model.
groups:
  - name: levbag-serving
    rules:
      - alert: LevbagNotScraped
        # absent() alone would miss one model among several, and the rest one that never came up.
        expr: |
          (
            group by (model) (last_over_time(levbag_info{model=~".+"}[6h]))
            unless group by (model) (levbag_info{model=~".+"})
          )
          or on () absent(levbag_info{model=~".+"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus can't reach any levbag replica.
          description: Prometheus has had no metrics from levbag {{ $labels.model }} for 10 minutes, so no other alert can fire. Check that the replicas are running, then check Prometheus's targets.
          runbook: docs/runbook.md#levbagnotscraped

      - alert: LevbagNoLeader
        expr: max by (model) (levbag_leader{model=~".+"} * levbag_ready{model=~".+"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica is the leader.
          description: For 5 minutes {{ $labels.model }} has had no leader that can reach Kafka. Nothing is learned, and only scorers can predict. Check the problem field of each replica's /status.
          runbook: docs/runbook.md#levbagnoleader

      - alert: LevbagNoScorer
        # A scorer is ready before it has a model, and shows an age only once it has.
        expr: |
          group by (model) (levbag_info{model=~".+", role="learner"})
          unless group by (model) (
            levbag_ready{model=~".+"} == 1
            and on (job, instance) (levbag_model_age_seconds{model=~".+"} or levbag_info{model=~".+", role="all"})
          )
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No scorer is ready, so events get no prediction.
          description: For 10 minutes {{ $labels.model }} has had no scorer that is ready with a model. Check that scorers are running and can read the learner's snapshots.
          runbook: docs/runbook.md#levbagnoscorer

      - alert: LevbagLoopStalled
        expr: |
          max by (model, instance) (
            timestamp(levbag_loop_last_turn_timestamp_seconds{model=~".+"})
            - levbag_loop_last_turn_timestamp_seconds{model=~".+"}
          ) > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A replica's main loop has stalled.
          description: The main loop of {{ $labels.model }} on {{ $labels.instance }} has not run for over two minutes. Check its disk and CPU, save its log, and restart it.
          runbook: docs/runbook.md#levbagloopstalled

      - alert: LevbagReplicaNotReady
        expr: max by (model, instance) (levbag_ready{model=~".+"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A replica is not ready.
          description: "{{ $labels.model }} on {{ $labels.instance }} has not been ready for 15 minutes. Its /readyz gives the reason."
          runbook: docs/runbook.md#levbagreplicanotready

      - alert: LevbagRecoveringOften
        # A restart takes the recoveries from 1 to 1, so it shows only as a reset of the commits.
        expr: |
          max by (model, instance) (
            increase(levbag_recoveries_total{model=~".+"}[30m])
            + resets(levbag_commits_total{model=~".+"}[30m])
          ) >= 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica keeps restarting or recovering.
          description: "{{ $labels.model }} on {{ $labels.instance }} has restarted or rebuilt its state at least five times in 30 minutes. Check its log and its memory limit."
          runbook: docs/runbook.md#levbagrecoveringoften

      - alert: LevbagLagGrowing
        # Summed before it is smoothed, as takeovers and rebalances move lag between replicas.
        expr: |
          deriv(sum by (model) (levbag_consumer_lag_records{model=~".+", topic!~".+-handover"})[10m:1m]) > 0
          and avg_over_time(sum by (model) (levbag_consumer_lag_records{model=~".+", topic!~".+-handover"})[10m:1m])
            > 100 + 60 * sum by (model) (rate(levbag_predictions_total{model=~".+"}[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Consumer lag is growing.
          description: "{{ $labels.model }} is more than a minute behind its input, and the lag has grown for 15 minutes. Check the replicas' CPU use."
          runbook: docs/runbook.md#levbaglaggrowing

      - alert: LevbagPredictionsSlow
        # A restart or a takeover is out of the 5 minutes before `for` is over.
        expr: |
          histogram_quantile(0.99, sum by (model, le) (rate(levbag_prediction_latency_seconds_bucket{model=~".+"}[5m]))) > 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Predictions are slow.
          description: For 15 minutes, over 1% of the predictions of {{ $labels.model }} have been committed more than a second after their event's timestamp. Check the consumer lag.
          runbook: docs/runbook.md#levbagpredictionsslow

      - alert: LevbagLearnerBehind
        # A hand-over record packs a scorer's whole transaction, so the measure here is commits.
        expr: |
          deriv(sum by (model) (levbag_consumer_lag_records{model=~".+", topic=~".+-handover"})[10m:1m]) > 0
          and avg_over_time(sum by (model) (levbag_consumer_lag_records{model=~".+", topic=~".+-handover"})[10m:1m])
            > 100 + 60 * sum by (model) (rate(levbag_commits_total{model=~".+"}[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The learner can't keep up with its scorers.
          description: The lag of the learner of {{ $labels.model }} has grown for 15 minutes, so the model is more and more out of date. Check the learner's CPU and disk.
          runbook: docs/runbook.md#levbaglearnerbehind

      - alert: LevbagScorerModelOld
        expr: max by (model) (levbag_model_age_seconds{model=~".+"}) > 900
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A scorer is using an old model.
          description: A scorer of {{ $labels.model }} has a model that is over 15 minutes behind the learner's. Check that snapshots are being stored, then read the scorer's log.
          runbook: docs/runbook.md#levbagscorermodelold

  - name: levbag-requests
    rules:
      - alert: LevbagRequestsFailing
        # A broker's failure is out of the 2 minutes before `for` is over.
        expr: |
          sum by (model) (rate(levbag_requests_total{model=~".+", code=~"5.."}[2m]))
          > sum by (model) (rate(levbag_requests_total{model=~".+"}[2m])) / 100
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of HTTP requests are failing.
          description: For 5 minutes, over 1% of requests to {{ $labels.model }} have failed with a 5xx status and no prediction. The body of a failed reply gives the reason.
          runbook: docs/runbook.md#levbagrequestsfailing

      - alert: LevbagRequestsShed
        expr: |
          sum by (model) (rate(levbag_requests_total{model=~".+", code="429"}[5m]))
          > sum by (model) (rate(levbag_requests_total{model=~".+"}[5m])) / 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of HTTP requests are rejected because of overload.
          description: For 10 minutes, over 1% of requests to {{ $labels.model }} have been rejected with status 429. Check each replica's CPU and requests in flight.
          runbook: docs/runbook.md#levbagrequestsshed

      - alert: LevbagRequestsSlow
        expr: |
          histogram_quantile(0.99, sum by (model, le) (rate(levbag_request_duration_seconds_bucket{model=~".+"}[5m]))) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: HTTP requests are slow.
          description: For 15 minutes, over 1% of requests to {{ $labels.model }} have taken more than 100 ms. Check the replicas' CPU and the brokers' latency.
          runbook: docs/runbook.md#levbagrequestsslow

  - name: levbag-input
    rules:
      - alert: LevbagDeadLetters
        # One in a hundred of all records is one to 99 predictions.
        expr: |
          (sum by (model) (increase(levbag_dead_letters_total{model=~".+"}[15m])) >= 10)
          > sum by (model) (increase(levbag_predictions_total{model=~".+"}[15m])) / 99
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of records are rejected.
          description: "{{ $labels.model }} is sending over 1% of its records to the dead-letter topic. Each one's levbag.detail header gives the cause and the fix."
          runbook: docs/runbook.md#levbagdeadletters

      - alert: LevbagMostRecordsRefused
        expr: |
          (sum by (model) (increase(levbag_dead_letters_total{model=~".+"}[5m])) >= 10)
          > sum by (model) (increase(levbag_predictions_total{model=~".+"}[5m]))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Most records are rejected.
          description: "{{ $labels.model }} is rejecting more records than it predicts. A producer may have changed its format. Read the levbag.detail header of the dead letters."
          runbook: docs/runbook.md#levbagmostrecordsrefused

      - alert: LevbagFeaturelessEvents
        expr: |
          (sum by (model) (increase(levbag_featureless_events_total{model=~".+"}[15m])) >= 10)
          > sum by (model) (increase(levbag_predictions_total{model=~".+"}[15m])) / 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Events have no feature that the model knows.
          description: Over 10% of the events of {{ $labels.model }} have no known feature, so they all get the same prediction. Check whether the producer has renamed fields.
          runbook: docs/runbook.md#levbagfeaturelessevents

      - alert: LevbagInputDrift
        # A replica that no longer predicts keeps its last scores. A feature that was as far out
        # at this time yesterday, such as the hour, has a rhythm rather than a drift.
        expr: |
          avg by (model, feature) (
            avg_over_time(levbag_feature_drift_ratio{model=~".+"}[10m])
            and on (job, instance) rate(levbag_predictions_total{model=~".+"}[10m]) > 0
          ) > 0.3
          unless on (model, feature)
            max_over_time(levbag_feature_drift_ratio{model=~".+"}[2h] offset 23h) > 0.25
        for: 30m
        labels: {severity: info}
        annotations:
          summary: A feature's values have changed.
          description: In {{ $labels.model }}, the drift score of the feature {{ $labels.feature }} has been over 0.3 for 30 minutes. Check whether its producer has changed.
          runbook: docs/runbook.md#levbaginputdrift

  # Both alerts compare a class's count in the last 10 minutes with the count that the 6 hours before
  # lead one to expect. They compare square roots, whose noise is about 0.5 whatever the count. The
  # limit is 3 for that noise, plus 0.15 times the root of the number of events.
  # increase() misses what a series has counted when it first appears, so a new series counts whole.
  - name: levbag-classes
    interval: 1m
    rules:
      - alert: LevbagLabelShareJumped
        # Labels are set against events, as under a default label only one class has any.
        # Fewer events excuse no fewer labels, as late labels keep coming: 10m is 1/36 of 6h.
        # The usual share counts from the first prediction that wasn't null, as a model's first labels
        # are no jump. While a default label's first wait lasts, all are null, and all count.
        # The last term passes over a batch that came at this time yesterday too.
        expr: |
          sqrt(sum by (model, class) (
            (levbag_labels_total{model=~".+"} unless last_over_time(levbag_labels_total{model=~".+"}[6h] offset 10m))
            or increase(levbag_labels_total{model=~".+"}[10m])
          ))
          - sqrt(
            sum by (model, class) (increase(levbag_labels_total{model=~".+"}[6h] offset 10m) or 0 * levbag_labels_total{model=~".+"})
            * on (model) group_left () clamp_min(
              sum by (model) (
                (levbag_predictions_total{model=~".+"} unless last_over_time(levbag_predictions_total{model=~".+"}[6h] offset 10m))
                or increase(levbag_predictions_total{model=~".+"}[10m])
              )
              / ((
                sum by (model) (increase(levbag_predicted_total{model=~".+"}[6h] offset 10m)) > 0
                or (
                  sum by (model) (increase(levbag_predictions_total{model=~".+"}[6h] offset 10m))
                  unless on (model) levbag_predicted_total{model=~".+"} > 0
                )
              ) >= 200),
              1 / 36
            )
          )
          > on (model) group_left () 3 + 0.15 * sqrt(sum by (model) (
            (levbag_predictions_total{model=~".+"} unless last_over_time(levbag_predictions_total{model=~".+"}[6h] offset 10m))
            or increase(levbag_predictions_total{model=~".+"}[10m])
          ) >= 100)
          unless sum by (model, class) (increase(levbag_labels_total{model=~".+"}[10m]))
            < 1.5 * max_over_time(sum by (model, class) (increase(levbag_labels_total{model=~".+"}[10m]))[2h:5m] offset 23h)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Far more labels of one class are arriving than usual.
          description: "{{ $labels.model }} is getting far more labels of the class {{ $labels.class }} than in the last six hours. Check that they are correct, because wrong labels damage the model."
          runbook: docs/runbook.md#levbaglabelsharejumped

      - alert: LevbagPredictedShareJumped
        # Not for a model that has only begun to learn, nor for a share that was the same yesterday.
        expr: |
          abs(
            sqrt(sum by (model, class) (
              (levbag_predicted_total{model=~".+"} unless last_over_time(levbag_predicted_total{model=~".+"}[6h] offset 10m))
              or increase(levbag_predicted_total{model=~".+"}[10m])
            ))
            - sqrt(
              sum by (model, class) (increase(levbag_predicted_total{model=~".+"}[6h] offset 10m) or 0 * levbag_predicted_total{model=~".+"})
              / on (model) group_left () (sum by (model) (increase(levbag_predicted_total{model=~".+"}[6h] offset 10m)) >= 200)
              * on (model) group_left () sum by (model) (
                (levbag_predictions_total{model=~".+"} unless last_over_time(levbag_predictions_total{model=~".+"}[6h] offset 10m))
                or increase(levbag_predictions_total{model=~".+"}[10m])
              )
            )
          )
          > on (model) group_left () 3 + 0.15 * sqrt(sum by (model) (
            (levbag_predictions_total{model=~".+"} unless last_over_time(levbag_predictions_total{model=~".+"}[6h] offset 10m))
            or increase(levbag_predictions_total{model=~".+"}[10m])
          ) >= 100)
          unless on (model) (
            sum by (model) (increase(levbag_learned_total{model=~".+", contender="champion"}[7d] offset 10m)) < 1000
            and sum by (model) (increase(levbag_learned_total{model=~".+", contender="champion"}[6h])) > 0
          )
          unless abs(
            sqrt(sum by (model, class) (increase(levbag_predicted_total{model=~".+"}[10m]))
              / on (model) group_left () sum by (model) (increase(levbag_predicted_total{model=~".+"}[10m])))
            - sqrt(sum by (model, class) (increase(levbag_predicted_total{model=~".+"}[10m] offset 1d))
              / on (model) group_left () sum by (model) (increase(levbag_predicted_total{model=~".+"}[10m] offset 1d)))
          ) < 0.1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: One class is predicted far more or less often than usual.
          description: The share of events that {{ $labels.model }} predicts as {{ $labels.class }} is very different from the last six hours. Check for bad labels, a broken feature or a model swap.
          runbook: docs/runbook.md#levbagpredictedsharejumped

  - name: levbag-learning
    interval: 2m  # These read up to a week of samples.
    rules:
      - alert: LevbagQualityFalling
        # The bar is the model's own bad half hours, so it is lower where rare classes make kappa
        # jump. The last two terms ask for enough labels and history to judge by.
        expr: |
          avg by (model) (
            avg_over_time(levbag_kappa{model=~".+", contender="champion", baseline="chance"}[30m])
          )
          < quantile_over_time(0.05, avg by (model) (
            avg_over_time(levbag_kappa{model=~".+", contender="champion", baseline="chance"}[30m])
          )[7d:30m] offset 3h) - 0.1
          and sum by (model) (increase(levbag_evaluated_total{model=~".+", contender="champion"}[7d] offset 3h)) >= 1000
          and on (model) last_over_time(levbag_kappa{model=~".+", contender="champion", baseline="chance"}[1d] offset 12h)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Predictions are worse than usual.
          description: The kappa (gain over guessing) of {{ $labels.model }} is more than 0.1 below the level that it reached 95% of the time in the last week. Check for drift, bad labels, a broken feature or a model swap.
          runbook: docs/runbook.md#levbagqualityfalling

      - alert: LevbagNoBetterThanChance
        # Not while the window has one class, or the null predictions from before the first label.
        # Nor for a model that ranks a rare class well, though it never makes it the likelier one.
        expr: |
          avg by (model) (
            avg_over_time(levbag_kappa{model=~".+", contender="champion", baseline="chance"}[6h])
          ) < 0.05
          and sum by (model) (increase(levbag_evaluated_total{model=~".+", contender="champion"}[7d])) >= 1000
          and count by (model) (group by (model, class) (levbag_recall_ratio{model=~".+", contender="champion"})) > 1
          and min by (model) (min_over_time(levbag_accuracy_ratio{model=~".+", contender="champion"}[6h])) > 0
          unless avg by (model) (avg_over_time(levbag_roc_auc{model=~".+", contender="champion"}[6h])) > 0.6
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The model is no better than guessing.
          description: The kappa (gain over guessing) of {{ $labels.model }} has averaged under 0.05 for six hours. Check the features and classes in /status.
          runbook: docs/runbook.md#levbagnobetterthanchance

      - alert: LevbagLabelsStopped
        # With a default label the model goes on learning, so late labels are watched as well:
        # their series has no contender. Labels may keep office hours or come in batches, so the
        # measure is the middle one of the same three hours a week ago, or at first a day ago.
        expr: |
          group by (model) (
            sum by (model, contender) (increase({__name__=~"levbag_(learned_total|label_delay_seconds_count)", model=~".+", contender=~"champion|"}[3h])) == 0
            and (
              sum by (model, contender) (increase({__name__=~"levbag_(learned_total|label_delay_seconds_count)", model=~".+", contender=~"champion|"}[1h] offset 7d1h))
              or sum by (model, contender) (increase({__name__=~"levbag_(learned_total|label_delay_seconds_count)", model=~".+", contender=~"champion|"}[1h] offset 1d1h))
            ) >= 5
          )
          and sum by (model) (increase(levbag_predictions_total{model=~".+"}[1h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Labels have stopped arriving.
          description: No labels have arrived for {{ $labels.model }} for 3 hours, though events have. There are usually labels at this time. Check the producer of the labels.
          runbook: docs/runbook.md#levbaglabelsstopped

      - alert: LevbagNothingLearned
        # Only a model with late labels has a watermark, and its first label may be weeks away.
        expr: |
          sum by (model) (increase(levbag_predictions_total{model=~".+"}[1d])) >= 1000
          unless on (model) last_over_time(levbag_accuracy_ratio{model=~".+", contender="champion"}[7d])
          unless on (model) last_over_time(levbag_join_watermark_timestamp_seconds{model=~".+"}[1h])
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The model has never received a label.
          description: "{{ $labels.model }} has received at least 1,000 events in a day and found no label in them, so its predictions are null. Check input.label against a real record."
          runbook: docs/runbook.md#levbagnothinglearned

      - alert: LevbagLabelsUnused
        expr: |
          (sum by (model) (increase(levbag_join_labels_total{model=~".+", outcome=~"too_late|unmatched|evicted"}[6h])) >= 100)
          > sum by (model) (increase(levbag_join_labels_total{model=~".+", outcome="joined"}[6h]))
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Most late labels are dropped.
          description: In the last six hours {{ $labels.model }} has dropped more labels than it has joined with their events. Check the outcomes in levbag_join_labels_total.
          runbook: docs/runbook.md#levbaglabelsunused

  - name: levbag-state
    rules:
      - alert: LevbagTopicAtRisk
        expr: max by (model, topic) (levbag_topic_at_risk{model=~".+"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Kafka could lose a topic's records.
          description: The topic {{ $labels.topic }}, which {{ $labels.model }} uses, has one replica, has min.insync.replicas under 2, or allows unclean leader election. One broker's failure could lose records. Run levbag check for details.
          runbook: docs/runbook.md#levbagtopicatrisk

      - alert: LevbagSnapshotStale
        # The time is 0 until the first snapshot, which `for` waits out.
        expr: |
          time() - max by (model) (levbag_snapshot_last_success_timestamp_seconds{model=~".+"}) > 900
          and on (model) max_over_time(levbag_leader{model=~".+"}[5m]) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Snapshots are not being stored.
          description: "{{ $labels.model }} has stored no snapshot for at least 15 minutes, so a recovery will take longer. Check the leader's log for the snapshot store's error."
          runbook: docs/runbook.md#levbagsnapshotstale

      - alert: LevbagMemoryBoundReached
        # Full trees keep room free, so a model at its bound uses 80 to 90% of it. It may stay
        # there for good, so only getting there is news.
        expr: |
          max by (model, contender) (
            levbag_model_size_bytes{model=~".+"} / levbag_model_limit_bytes{model=~".+"}
          ) > 0.75
          unless max by (model, contender) (max_over_time(levbag_model_size_bytes{model=~".+"}[7d] offset 2h))
            > 0.75 * max by (model, contender) (levbag_model_limit_bytes{model=~".+"})
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A model is near its memory limit.
          description: The {{ $labels.contender }} model of {{ $labels.model }} uses over 75% of max_memory for the first time in a week. Raise max_memory only if quality falls.
          runbook: docs/runbook.md#levbagmemoryboundreached

      - alert: LevbagModelFull
        expr: |
          sum by (model) (increase(levbag_dead_letters_total{model=~".+", reason="model_full"}[1h])) > 0
          or sum by (model) (increase(levbag_unlearned_events_total{model=~".+", reason="model_full"}[1h])) > 0
          or sum by (model) (increase(levbag_join_labels_total{model=~".+", outcome="refused"}[1h])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Records are rejected because the model is full.
          description: In the last hour {{ $labels.model }} has rejected records whose new features or classes don't fit in max_memory. Check the features and classes in /status.
          runbook: docs/runbook.md#levbagmodelfull

LevbagNotScraped:
  one model of two goes:
    series: {info: 1x5 stale, info model=other: 1x30}
    fires: 17m
  nothing was ever scraped:
    series: {}
    fires: 10m
    labels: {model: ""}
  the chart's model never came up:
    series: {info model=other: 1x30}
    narrowed: true
    fires: 10m
  the chart's model has been gone for long:
    every: 5m
    series: {info: 1x5 stale}
    narrowed: true
    fires: 6h30m
  a pod is replaced:
    series: {info: 1x5 stale, info instance=b: _x9 1x30}
    silent: 30m

LevbagNoLeader:
  only standbys:
    series: {leader: 0x9, ready: 1x9, leader instance=b: 0x9, ready instance=b: 1x9}
    fires: 5m
  the leader has lost Kafka:
    series: {leader: 1x9, ready: 0x9}
    fires: 5m
  a slow start and then a takeover:
    series:
      leader: 0x3 1x5 stale
      ready: 0x3 1x5 stale
      leader instance=b: 0x10 1x20
      ready instance=b: 1x30
    silent: 30m

LevbagNoScorer:
  the scorer never gets a model:
    series: &split {info role=learner: 1x30, ready: 1x30, info role=scorer instance=b: 1x30, ready instance=b: 1x30}
    fires: 10m
  the scorer has lost Kafka:
    series: {<<: *split, model_age_seconds instance=b: 5x30, ready instance=b: 0x30}
    fires: 10m
  there is none:
    series: {info role=learner: 1x20, ready: 1x20}
    fires: 10m
  a scorer waits for the first snapshot:
    series: {<<: *split, model_age_seconds instance=b: _x5 5x25}
    silent: 30m
  one replica does it all:
    series: {info role=all: 1x30, ready: 1x30}
    silent: 30m

LevbagLoopStalled:
  one replica of two stalls:
    series:
      loop_last_turn_timestamp_seconds: 0+60x5 300x9
      loop_last_turn_timestamp_seconds instance=b: 0+60x15
    fires: 9m
    labels: {instance: a}
  scrapes are missed while it turns:
    series: {loop_last_turn_timestamp_seconds: 0+60x5 _x4 600+60x5}
    silent: 15m

LevbagReplicaNotReady:
  a standby never gets ready:
    series: {ready: 1x20, ready instance=b: 0x20}
    fires: 15m
    labels: {instance: b}
  a long recovery:
    series: {ready: 0x12 1x20}
    silent: 30m

LevbagRecoveringOften:
  it is fenced again and again:
    series: {recoveries_total: 1+1x20, commits_total: 0+9x20}
    fires: 12m
    labels: {instance: a}
  it crashes again and again:
    series: {recoveries_total: 1x20, commits_total: 9 0 9 0 9 0 9 0 9 0 9 0 9 0 9 0 9 0}
    fires: 15m
    labels: {instance: a}
  a restart and two recoveries:
    series: {recoveries_total: 1x9 2x9 3x20, commits_total: 0+9x4 0+9x35}
    silent: 40m

LevbagLagGrowing:
  it falls behind, through a takeover:
    series:
      consumer_lag_records topic=t: 0+3000x14 stale
      predictions_total: 0+6000x14 stale
      consumer_lag_records topic=t instance=b: _x16 54000+3000x20
      predictions_total instance=b: 0x15 0+6000x20
    fires: 22m
  nothing is read at all:
    series: {consumer_lag_records topic=t: 0+50x40, predictions_total: 7x40}
    fires: 25m
  a backlog drains:
    series: {consumer_lag_records topic=t: 0x9 900000-9000x50, predictions_total: 0+12000x60}
    silent: 1h
  a second's work, as traffic rises:
    series: {consumer_lag_records topic=t: 5000+100x60, predictions_total: 0+600000x60}
    silent: 1h
  a quiet topic:
    series: {consumer_lag_records topic=t: 0+1x60, predictions_total: 7x60}
    silent: 1h

LevbagLearnerBehind:
  the hand-over piles up, though it is small beside the predictions:
    series:
      consumer_lag_records topic=m-handover: 0+300x40
      commits_total: 0+300x40
      commits_total instance=b: 0+900x40
      predictions_total instance=b: 0+900000x40
    fires: 30m
  it catches up after a restart:
    series: {consumer_lag_records topic=m-handover: 0x9 9000-100x50, commits_total: 0+300x60}
    silent: 1h
  only the scorers are behind:
    series:
      consumer_lag_records topic=m-handover: 4x40
      consumer_lag_records topic=t instance=b: 0+9000x40
      commits_total: 0+300x40
    silent: 40m

LevbagScorerModelOld:
  one scorer stops loading snapshots:
    series: {model_age_seconds: 30x40, model_age_seconds instance=b: 0+60x40}
    fires: 31m
  a start from an old snapshot:
    series: {model_age_seconds: 90000x2 30x40}
    silent: 40m

LevbagPredictionsSlow:
  one in twenty takes seconds:
    series:
      prediction_latency_seconds_bucket le=1.0: 0+950x30
      prediction_latency_seconds_bucket le=10.0: 0+1000x30
      prediction_latency_seconds_bucket le=+Inf: 0+1000x30
    fires: 20m
  a takeover holds up a minute's events:
    series:
      prediction_latency_seconds_bucket le=1.0: 0+1000x10 10000+1000x29
      prediction_latency_seconds_bucket le=10.0: 0+1000x10 10000+1000x29
      prediction_latency_seconds_bucket le=+Inf: 0+1000x40
    silent: 40m
  a quiet topic:
    series:
      prediction_latency_seconds_bucket le=1.0: 0x30
      prediction_latency_seconds_bucket le=+Inf: 500x30
    silent: 30m

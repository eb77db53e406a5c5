LevbagSnapshotStale:
  the store goes away:
    series: {snapshot_last_success_timestamp_seconds: 0+60x5 300x40, leader: 1x45}
    fires: 36m
  none is ever stored:
    series: {snapshot_last_success_timestamp_seconds: 0x45, leader: 1x45}
    fires: 32m
  a standby shows the one that it started from:
    series:
      snapshot_last_success_timestamp_seconds: 0+60x60
      leader: 1x60
      snapshot_last_success_timestamp_seconds instance=b: 0x60
      leader instance=b: 0x60
    silent: 1h
  a fresh start, with none in its first ten minutes:
    series: {snapshot_last_success_timestamp_seconds: _x30 0x9 2400+60x20, leader: _x30 1x30}
    silent: 1h
  nothing leads, which has its own alert:
    series: {snapshot_last_success_timestamp_seconds: 0x60, leader: 0x60}
    silent: 1h

LevbagMemoryBoundReached:
  it grows to the bound:
    every: 5m
    series: {model_size_bytes champion: 10+2x40 90x20, model_limit_bytes champion: 100x60}
    fires: 4h
    labels: {contender: champion}
  it was there before, and is back after a drift and a takeover:
    every: 5m
    series:
      model_size_bytes champion: 90x1 40x30 stale
      model_limit_bytes champion: 100x32 stale
      model_size_bytes champion instance=b: _x33 90x60
      model_limit_bytes champion instance=b: _x33 100x60
    silent: 7h
  half of it:
    every: 5m
    series: {model_size_bytes champion: 50x60, model_limit_bytes champion: 100x60}
    silent: 5h

LevbagModelFull:
  events are refused:
    series: {dead_letters_total reason=model_full: 0x4 3x20}
    fires: 10m
  the learner refuses what a scorer took:
    series: {unlearned_events_total reason=model_full: 0x4 3x20}
    fires: 10m
  late labels are refused:
    series: {join_labels_total outcome=refused: 0x4 3x20}
    fires: 10m
  other dead letters:
    series: {dead_letters_total reason=not_json: 0+5x30, dead_letters_total reason=model_full: 3x30}
    silent: 30m

LevbagTopicAtRisk:
  one topic has a single replica, as two processes see it:
    series:
      topic_at_risk topic=m-predictions: 1x20
      topic_at_risk topic=m-predictions instance=b: 1x20
      topic_at_risk topic=m-journal: 0x20
    fires: 16m
    labels: {topic: m-predictions}
  it is put right within minutes:
    series:
      topic_at_risk topic=m-predictions: 1x10 0x20
    silent: 30m

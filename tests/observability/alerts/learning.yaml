LevbagQualityFalling:
  a fall after a steady day:
    every: 30m
    series:
      kappa champion baseline=chance: 0.8x48 0.6x9
      evaluated_total champion: 0+500x58
    fires: 26h
  a rare class makes kappa jump:
    every: 30m
    series:
      kappa champion baseline=chance: 0.8x3 0.3x2 0.9x9 0.3x3 0.7x19 0.3x3 0.8x9 0.3x5
      evaluated_total champion: 0+500x60
    silent: 30h
  a lucky start:
    every: 30m
    series:
      kappa champion baseline=chance: 0.9x1 0.6x60
      evaluated_total champion: 0+5000x60
    silent: 30h
  too few labels to judge by:
    every: 30m
    series:
      kappa champion baseline=chance: 1x48 0.5x9
      evaluated_total champion: 0+1x58
    silent: 29h
  only a challenger falls:
    every: 30m
    series:
      kappa champion baseline=chance: 0.8x58
      kappa contender=boosted baseline=chance: 0.8x48 0x9
      evaluated_total champion: 0+500x58
    silent: 29h

LevbagNoBetterThanChance:
  the features say nothing:
    every: 5m
    series: &guessing
      kappa champion baseline=chance: 0.01x99
      evaluated_total champion: 0+500x99
      accuracy_ratio champion: 0.5x99
      recall_ratio champion class=ok: 0.5x99
      recall_ratio champion class=fraud: 0.5x99
    fires: 2h
  a rare class is ranked well:
    every: 5m
    series: {<<: *guessing, roc_auc champion: 0.9x99}
    silent: 8h
  the window has none of the rare class:
    every: 5m
    series: {<<: *guessing, recall_ratio champion class=fraud: _}
    silent: 8h
  late labels still score the null predictions of the start:
    every: 5m
    series:
      <<: *guessing
      kappa champion baseline=chance: 0x79 0.2x19
      accuracy_ratio champion: 0x79 0.6x19
    silent: 8h
  the first few labels:
    every: 5m
    series: {<<: *guessing, evaluated_total champion: 0+2x99}
    silent: 8h

LevbagLabelsStopped:
  labels that came with their events:
    every: 15m
    series: {learned_total champion: 0+100x120 12000x30, predictions_total: 0+100x150}
    fires: 34h
  chargebacks stop while the default label is learned:
    every: 15m
    series:
      learned_total champion: 0+1000x150
      label_delay_seconds_count: 0+10x120 1200x30
      predictions_total: 0+1000x150
    fires: 34h
  they stay away for days:
    every: 30m
    series: {learned_total champion: 0+100x336 33600x150, predictions_total: 0+100x486}
    fires: 10d
  a nightly batch, an hour early and then an hour late:
    every: 15m
    series:
      learned_total champion: 0x19 900x91 1800x99 2700x50
      predictions_total: 0+100x262
    silent: 65h
  the first labels are weeks away:
    every: 30m
    series: {learned_total champion: 0x400, label_delay_seconds_count: 0x400, predictions_total: 0+100x400}
    silent: 8d
  the events have stopped too:
    every: 15m
    series: {learned_total champion: 0+100x120 12000x30, predictions_total: 0+100x120 12000x30}
    silent: 37h

LevbagNothingLearned:
  the label's field is misnamed:
    every: 5m
    series: {predictions_total: 0+500x30}
    fires: 90m
  labels are late:
    every: 5m
    series: {predictions_total: 0+500x60, join_watermark_timestamp_seconds: 0+300x60}
    silent: 5h
  a rollback has emptied the window:
    every: 5m
    series: {predictions_total: 0+500x60, accuracy_ratio champion: 0.9x5 stale}
    silent: 5h

LevbagLabelsUnused:
  the ids don't match:
    every: 5m
    series: {join_labels_total outcome=unmatched: 0+100x30, join_labels_total outcome=joined: 0x30}
    fires: 90m
  some are late, and many are sent twice:
    every: 5m
    series:
      join_labels_total outcome=too_late: 0+10x60
      join_labels_total outcome=repeated: 0+200x60
      join_labels_total outcome=joined: 0+100x60
    silent: 5h

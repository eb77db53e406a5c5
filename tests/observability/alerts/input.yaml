LevbagDeadLetters:
  two in a hundred:
    series: {dead_letters_total reason=not_json: 0+20x30, predictions_total: 0+980x30}
    fires: 20m
  one in a thousand:
    series: {dead_letters_total reason=not_json: 0+5x60, predictions_total: 0+4995x60}
    silent: 1h
  a few on a quiet topic:
    series: {dead_letters_total reason=not_json: 0x9 3x50, predictions_total: 7x60}
    silent: 1h

LevbagMostRecordsRefused:
  all, for two reasons:
    series:
      dead_letters_total reason=not_json: 0+50x20
      dead_letters_total reason=wrong_type: 0+50x20
      predictions_total: 0x20
    fires: 7m
  one of three scorers refuses its share:
    series:
      dead_letters_total reason=not_json: 0+100x30
      predictions_total: 0x30
      predictions_total instance=b: 0+100x30
      predictions_total instance=c: 0+100x30
    silent: 30m
  one burst on a quiet topic:
    series: {dead_letters_total reason=not_json: 0x9 500x20, predictions_total: 7x30}
    silent: 30m

LevbagFeaturelessEvents:
  the fields are renamed:
    series: {featureless_events_total: 0x9 0+100x30, predictions_total: 0+100x40}
    fires: 30m
  one event in fifty is empty:
    series: {featureless_events_total: 0+2x60, predictions_total: 0+100x60}
    silent: 1h

LevbagInputDrift:
  one feature moves:
    series:
      feature_drift_ratio feature=amount: 0.05x9 0.6x60
      feature_drift_ratio feature=country: 0.05x70
      predictions_total: 0+100x70
    fires: 50m
    labels: {feature: amount}
  a deposed leader keeps a high score:
    series:
      feature_drift_ratio feature=amount: 0.9x60
      predictions_total: 500x60
      feature_drift_ratio feature=amount instance=b: 0.05x60
      predictions_total instance=b: 0+100x60
    silent: 1h
  it was as far out yesterday, though for too short a time to fire:
    every: 5m
    series:
      feature_drift_ratio feature=hour: 0.05x11 0.6x2 0.05x284 0.6x9 0.05x20
      predictions_total: 0+100x330
    silent: 27h

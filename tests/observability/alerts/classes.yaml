LevbagLabelShareJumped:
  only the rare class has labels, and they jump after 15 minutes:
    series:
      predictions_total: 0+1000x30
      predicted_total class=ok: 0+1000x30
      labels_total class=fraud: 0+8x15 560+440x14
    fires: 19m
    labels: &fraud {class: fraud}
  it goes on firing while they come:
    series:
      predictions_total: 0+1000x90
      predicted_total class=ok: 0+1000x90
      labels_total class=fraud: 0+8x60 920+440x29
    fires: 90m
    labels: *fraud
  a new class comes all at once, between two scrapes:
    series:
      predictions_total: 0+1000x40
      predicted_total class=ok: 0+1000x40
      labels_total class=fraud: _x30 2000x10
    fires: 34m
    labels: *fraud
  from none, in the first wait of a default label:
    series:
      predictions_total: 0+1000x40
      labels_total class=fraud: _x30 440+440x10
    fires: 34m
    labels: *fraud
  scorers predict and the learner reads the labels:
    series:
      predictions_total: 0x40
      predictions_total instance=b: 0+1000x40
      predicted_total class=ok instance=b: 0+1000x40
      labels_total class=fraud: 0x30 440+440x9
    fires: 35m
    labels: *fraud
  every event has a label, and they all turn to one class:
    series:
      predictions_total: 0+1000x50
      predicted_total class=ok: 0+1000x50
      labels_total class=ok: 0+500x30 15000x19
      labels_total class=fraud: 0+500x30 16000+1000x19
    fires: 42m
    labels: *fraud
  a daily batch is far larger than yesterday's:
    every: 5m
    series:
      predictions_total: 0+500x330
      predicted_total class=ok: 0+500x330
      labels_total class=fraud: 0x24 300x287 3300x17
    fires: 1570m
    labels: *fraud
  noise:
    series:
      predictions_total: 0+100x50
      predicted_total class=ok: 0+100x50
      labels_total class=fraud: 0x12 1x3 3x9 5+3x10 36+1x12
    silent: 50m
  too few events:
    series:
      predictions_total: 0+9x80
      predicted_total class=ok: 0+9x80
      labels_total class=fraud: 0x60 9+9x19
    silent: 80m
  a first start, with a backlog read before the first scrape:
    series:
      predictions_total: _x5 900000+1000x50
      predicted_total class=ok: _x5 900000+1000x50
      labels_total class=fraud: _x5 90000+100x50
    silent: 55m
  the first late labels come an hour after the first events:
    series:
      predictions_total: 0+1000x120
      predicted_total class=ok: _x60 900+1000x60
      labels_total class=ok: _x60 900+900x60
      labels_total class=fraud: _x60 100+100x60
    silent: 2h
  a standby takes over and catches up:
    series:
      predictions_total: 0+1000x30 stale
      predicted_total class=ok: 0+1000x30 stale
      labels_total class=fraud: 0+100x30 stale
      predictions_total instance=b: _x45 15000+1000x20
      predicted_total class=ok instance=b: _x45 15000+1000x20
      labels_total class=fraud instance=b: _x45 1500+100x20
    silent: 65m
  a replica is not scraped for a while:
    series:
      predictions_total instance=b: 0+1000x70
      predicted_total class=ok instance=b: 0+1000x70
      labels_total class=fraud: 1000000+10x30 stale _x19 1000510+10x19
    silent: 70m
  events fall at night and late labels keep coming:
    every: 5m
    series:
      predictions_total: 0+50000x80 4002500+2500x20
      predicted_total class=ok: 0+50000x80 4002500+2500x20
      labels_total class=fraud: 0+1000x101
    silent: 500m
  a batch comes every day:
    every: 5m
    series:
      predictions_total: 0+500x330
      predicted_total class=ok: 0+500x330
      labels_total class=fraud: 0 1000x281 2100x47
    silent: 27h

LevbagPredictedShareJumped:
  the flagged share goes from 0 to 44% after 15 minutes:
    series: &poisoned
      predictions_total: 0+1000x30
      predicted_total class=ok: 0+1000x15 15560+560x14
      predicted_total class=fraud: 0x15 440+440x14
      learned_total champion: 0+1000x30
    fires: 19m
    labels: *fraud
  the model has never predicted the class before:
    series:
      predictions_total: 0+1000x40
      predicted_total class=ok: 0+1000x29 29000+1000x10
      predicted_total class=fraud: _x30 1000x10
    fires: 34m
    labels: *fraud
  nothing is flagged any more:
    series:
      predictions_total: 0+1000x50
      predicted_total class=ok: 0+900x30 28000+1000x19
      predicted_total class=fraud: 0+100x30 3000x19
    fires: 43m
    labels: *fraud
  an imported model that gets no labels:
    series: {<<: *poisoned, learned_total champion: 0x30}
    fires: 19m
    labels: *fraud
  a new model is still learning its first labels:
    series: {<<: *poisoned, learned_total champion: 0+5x30}
    silent: 30m
  noise:
    series:
      predictions_total: 0+100x60
      predicted_total class=ok: 0+50x20 1040+40x19 1862+62x19
      predicted_total class=fraud: 0+50x20 1060+60x19 2238+38x19
    silent: 1h
  too few events:
    series:
      predictions_total: 0+9x80
      predicted_total class=ok: 0+9x60 540x19
      predicted_total class=fraud: 0x60 9+9x19
    silent: 80m
  a first start, with null predictions until the first label:
    series:
      predictions_total: 0+1000x70
      predicted_total class=ok: _x30 700+700x40
      predicted_total class=fraud: _x30 300+300x40
      learned_total champion: 0x29 1000+1000x40
    silent: 70m
  traffic grows tenfold, on a new scorer:
    series:
      predictions_total: 0+1000x50
      predicted_total class=ok: 0+900x50
      predicted_total class=fraud: 0+100x50
      predictions_total instance=b: _x30 90000+9000x20
      predicted_total class=ok instance=b: _x30 81000+8100x20
      predicted_total class=fraud instance=b: _x30 9000+900x20
    silent: 50m
  the share is this high at the same time every day:
    every: 5m
    series:
      predictions_total: 0+1000x320
      predicted_total class=ok: 0+500x12 7000+1000x275 282500+500x11 289000+1000x19
      predicted_total class=fraud: 0+500x12 6000x275 6500+500x11 12000x19
      learned_total champion: 0+1x287 2000x32
    silent: 1600m

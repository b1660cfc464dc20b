# The recipe of the bundled model:
#   scd train --recipe training/scd-nano.yaml --data $SCD_DATA/train --out runs/scd-nano
model: scd-nano
seed: 0
steps: 16000
batch_pairs: 8
crop_px: 256
backbone_rate: 0.0004
head_rate: 0.003
weight_decay: 0.02
shares: {photo: 0.42, webcam: 0.2, sequence: 0.2, labelled: 0.18}
held_out:
  - tsunami/*[0-5]2
  - sequences/cavignal
  - sequences/highwayi
  - webcams/cam800x531/*
  - photos/coco/*0[05]
trained_on: TSUNAMI, SBI 2015, CDnet, AMOS, COCO, ECSSD and CamVid
terms: >-
  Research and non-commercial use: the training data is licensed for no more.
  The backbone's weights are Apache-2.0.

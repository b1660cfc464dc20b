# The recipe of the bundled model:
#   make shipped
model: scd-nano
seed: 0
steps: 20000
batch_pairs: 6  # in each of two processes
augmentation: hard
optimiser: muon
compiled: true
validate_every: 3000
crop_px: 256
backbone_rate: 0.0008
head_rate: 0.002
weight_decay: 0.05
shares: {photo: 0.44, webcam: 0.23, sequence: 0.18, labelled: 0.15}
held_out:
  - tsunami/*[0-5]2
  - sequences/cavignal
  - sequences/highwayi
  - webcams/cam800x531/*
  - photos/coco/*0[05]
traffic: [webcams/cam800x591/*, webcams/cam800x593/*, webcams/cam1280x700/*]
trained_on: TSUNAMI, SBI 2015, CDnet, AMOS, COCO, ECSSD and CamVid
terms: >-
  Research and non-commercial use: the training data is licensed for no more.
  The backbone's weights are Apache-2.0.

# The recipe of the shipped lswvanet-hl: the hub's ResNet-50 stays frozen, and the rest learns with HSACL.
#   scd train --recipe training/lswvanet-hl.yaml --data $SCD_DATA/train --out runs/lswvanet-hl
model: lswvanet-hl
seed: 0
steps: 2600
batch_pairs: 4
crop_px: 256
backbone_rate: 0
head_rate: 0.002
weight_decay: 0.02
gamma: 2
validate_every: 2600
storage: int8
shares: {photo: 0.28, webcam: 0.22, sequence: 0.2, labelled: 0.3}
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

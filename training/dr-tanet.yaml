# DR-TANet with ResNet-18, on the labelled pairs alone, at a budget that two cores can afford.
#   scd train --recipe training/dr-tanet.yaml --data $SCD_DATA/train --out runs/dr-tanet
model: dr-tanet
steps: 1400
batch_pairs: 8
crop_px: 192
backbone_rate: 0.0004
head_rate: 0.001
validate_every: 350
shares: {labelled: 1}
held_out:
  - tsunami/*[0-5]2
trained_on: TSUNAMI, with objects from COCO and ECSSD
terms: >-
  Research and non-commercial use: the training data is licensed for no more.
  The backbone's weights are Apache-2.0.

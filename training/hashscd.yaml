# The recipe of the shipped hashscd: the hub's ResNet-50 stays frozen, and no mask reaches the loss.
#   scd train --recipe training/hashscd.yaml --data $SCD_DATA/train --out runs/hashscd
model: hashscd
options: {backbone: resnet50, bits: 64}
steps: 400
validate_every: 100
held_out:
  - tsunami/*[0-5]2
trained_on: TSUNAMI, SBI 2015, CDnet, AMOS, COCO, ECSSD and CamVid, without their masks
terms: >-
  Research and non-commercial use: the training data is licensed for no more.
  The backbone's weights are Apache-2.0.

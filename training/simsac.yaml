# SimSaC on synthetic warps and changes and on the labelled pairs, at a budget for two cores.
#   scd train --recipe training/simsac.yaml --data $SCD_DATA/train --out runs/simsac
model: simsac
steps: 2000
validate_every: 500
shares: {photo: 0.4, labelled: 0.6}
held_out:
  - tsunami/*[0-5]2
trained_on: TSUNAMI, COCO, ECSSD and CamVid
terms: >-
  Research and non-commercial use: the training data is licensed for no more.
  The backbone's weights are BSD-3-Clause.

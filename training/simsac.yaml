# SimSaC on synthetic warps and changes and on the labelled pairs, at a budget for two cores.
#   scd train --recipe training/simsac.yaml --data $SCD_DATA/train --out runs/simsac
model: simsac
steps: 1400
shares: {photo: 0.15, webcam: 0.15, sequence: 0.1, labelled: 0.6}
held_out:
  - tsunami/*[0-5]2
trained_on: TSUNAMI, SBI 2015, CDnet, AMOS, COCO, ECSSD and CamVid
terms: >-
  Research and non-commercial use: the training data is licensed for no more.
  The backbone's weights are BSD-3-Clause.

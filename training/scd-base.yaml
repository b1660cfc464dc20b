# The recipe of the shipped verifier, which builds on the shipped scd-nano:
#   make shipped-base
model: scd-base
steps: 3000
validate_every: 3000
artefact_share: 0.08
parallax_share: 0.1
shares:
  photo: 0.17
  rendered: 0.22
  labelled: 0.14
  sequence: 0.13
  webcam: 0.14
  # Many places with few pictures each, which would crowd out the long series.
  webcams/light/lta-*: 0.05
  webcams/light/mefb-*: 0.04
  webcams/light/hpwren-*: 0.03
  webcams/cam*: 0.08
held_out:
  - renders/train/*[05]0
  - renders/train/*[27]5
  - photos/*coco/*0[05]
  - tsunami/*[0-5]2
  - sequences/cavignal
  - sequences/highwayi
  - webcams/cam800x531/*
  - webcams/light/amos-640x469
  - webcams/light/hpwren-?[16]
  - webcams/light/lta-*05
  - webcams/light/mefb-[lv]*
traffic:
  - webcams/cam800x59[13]/*
  - webcams/cam1280x700/*
  - webcams/light/amos-*
  - webcams/light/lta-*
  - webcams/light/skyfinder-*
  - webcams/light/tilde-*
labels:
  person: [sequences/badminton, sequences/board, sequences/cavi*, sequences/humanbody2]
  vehicle: [sequences/highway*]
trained_on: >-
  scenes from scd render, TSUNAMI, SBI 2015, CDnet, AMOS, COCO, ECSSD, CamVid, the Grocery Store
  Dataset, DreamBooth, Intel's sample videos, and the webcams and brackets of LTA, TILDE, SkyFinder,
  PhenoCam, HPWREN, MEFB and FGCD
terms: >-
  Research and non-commercial use: the training data is licensed for no more.
  The backbone's weights are Apache-2.0.

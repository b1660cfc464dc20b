# Pretraining against ImageNet alone at a tenth of the labels, at a budget for two cores.
#   scd label-study --recipe training/label-study.yaml --data $SCD_DATA/train/tsunami \
#     --test $SCD_DATA/test/tsunami --out runs/label-study
fractions: [0.1]
seeds: [0, 1]
starts:
  - {imagenet: true}
  - {imagenet: true, pretraining: d-sscd}
  - {imagenet: true, pretraining: sscd, second_encoder: momentum}
pretrain: {steps: 200}
fine_tune: {steps: 200, batch_pairs: 4, crop_px: 224}

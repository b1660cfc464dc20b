# The paper's recipe for VL-CMU-CD: its 933 training pairs, for 120 epochs. It needs a GPU.
#   scd train --recipe training/lswvanet-hl-paper.yaml --data PAIRS --out runs/paper
# For PCD and PSCD it has crop_px 384, 60 epochs and patience 7.
model: lswvanet-hl
gamma: 2
crop_px: 512
augmentation: plain
optimiser: sgd
backbone_rate: 0.000001
head_rate: 0.000001
momentum: 0.95
weight_decay: 0.00005
decay_power: 0.95
warm_up_share: 0
max_gradient_norm: null
steps: 111960
validate_every: 933
patience: 10
shares: {labelled: 1}
# The paper leaves these two open. So low a rate suits a loss summed over one pair's cells.
batch_pairs: 1
sum_loss: true

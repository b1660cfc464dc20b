PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 2 --dist loadfile
BUILD_INPUTS := pyproject.toml $(wildcard cpp_ext/*)

.PHONY: demo test test-quick test-slow lint bench shipped shipped-base shipped-lswvanet shipped-hashscd

demo: .venv/base.stamp
	$(BIN)/scd-run --camera demo

test: .venv/dev.stamp
	$(PYTEST)

test-quick: .venv/dev.stamp
	env -u SCD_DATA HF_HUB_OFFLINE=1 $(PYTEST) -m quick

test-slow: .venv/dev.stamp
	$(PYTEST) -m slow

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev.stamp
	$(BIN)/pytest benchmarks/ --benchmark-only

# Each remakes a shipped model from the public data in $SCD_DATA: up to two hours on two cores.
shipped-lswvanet: .venv/dev.stamp
	$(BIN)/scd train --recipe training/lswvanet-hl.yaml --data "$(SCD_DATA)/train" --out runs/lswvanet-hl
	cp runs/lswvanet-hl/weights.safetensors scd_edge/shipped/lswvanet-hl.safetensors
	$(BIN)/scd-export --recipe export/cpu.yaml --data "$(SCD_DATA)/train" --out runs/lswvanet-hl/bundle
	cp runs/lswvanet-hl/bundle/calibration.json scd_edge/shipped/lswvanet-hl.calibration.json

shipped-hashscd: .venv/dev.stamp
	$(BIN)/scd train --recipe training/hashscd.yaml --data "$(SCD_DATA)/train" --out runs/hashscd
	cp runs/hashscd/weights.safetensors scd_edge/shipped/hashscd.safetensors
	$(BIN)/scd-export --recipe export/hashscd.yaml --data "$(SCD_DATA)/train" --out runs/hashscd/bundle
	cp runs/hashscd/bundle/calibration.json scd_edge/shipped/hashscd.calibration.json

shipped: .venv/dev.stamp
	CUDA_VISIBLE_DEVICES= $(BIN)/torchrun --nproc-per-node 2 -m scd_edge train --recipe training/scd-nano.yaml --data "$(SCD_DATA)/train" --out runs/scd-nano
	cp runs/scd-nano/weights.safetensors scd_edge/shipped/scd-nano.safetensors
	$(BIN)/scd-export --recipe export/scd-nano.yaml --data "$(SCD_DATA)/train" --out scd_edge/shipped/scd-nano

shipped-base: .venv/dev.stamp
	$(BIN)/pip install 'transformers<5.21'
	$(BIN)/python training/prepare_data.py "$(SCD_DATA)" runs/data
	$(BIN)/scd render --out runs/data/renders --textures runs/data/photos/open --scenes 240 --test-scenes 0
	$(BIN)/scd train --recipe training/scd-base.yaml --data runs/data --out runs/scd-base
	cp runs/scd-base/weights.safetensors scd_edge/shipped/scd-base.safetensors
	$(BIN)/scd-export --recipe export/scd-base.yaml --data runs/data --out scd_edge/shipped/scd-base

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/base.stamp: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/dev.stamp: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	touch $@ .venv/base.stamp

#!/usr/bin/env bash
# A script for wick 0.1's command, whose path it is given. It must pass with every later version, unchanged.
set -euo pipefail
wick=$1
cd "$(dirname "$0")"
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

# gives FIELDS ARGUMENT...: the command succeeds, and its JSON has these fields.
gives() {
  local field json
  json=$("$wick" "${@:2}" --json)
  for field in $1; do
    [[ $json == *\"$field\":* ]] || { echo "wick ${*:2} gives no $field: $json" && exit 1; }
  done
}

gives 'version threads kernels devices' info --device cpu
gives 'kind values bytes tensors name dtype shape' inspect inflector

gives 'finished steps loss examples_per_second best_accuracy peak_memory_bytes' train inflection \
  --train data/words.tsv --dev data/words.tsv --out "$out/words" --preset small --epochs 1 --batch-size 2 --accumulate 2 \
  --lr 0.001 --warmup 0 --seed 1 --precision bf16 --threads 2 --memory-limit 1G --profile "$out/trace.json"
gives 'accuracy correct examples' eval inflector --data data/words.tsv --detect-anomaly
gives 'predictions lemma tags form log_probability' predict inflector walk 'V;PST' --beam 2

mkdir "$out/digits"
cp data/images.idx "$out/digits/train-images-idx3-ubyte"
cp data/labels.idx "$out/digits/train-labels-idx1-ubyte"
gives 'steps best_accuracy' train images --data "$out/digits" --out "$out/images" --max-steps 1 --augment none --holdout 0.2
gives 'accuracy' eval "$out/images" --data "$out/digits"

gives 'steps best_perplexity' train lora --model base --data data/text.txt --out "$out/adapter" --max-steps 1 --rank 2 \
  --alpha 4 --targets c_attn,c_fc --window 16 --checkpointing
gives 'steps' train lora --model base --data data/text.txt --out "$out/adapter" --max-steps 2 --resume
gives 'perplexity loss tokens' eval base --adapter adapter --data data/text.txt
gives 'text tokens tokens_per_second finish_reason' generate base --adapter adapter --prompt Lamp --max-tokens 3 \
  --temperature 0.5 --top-k 5 --top-p 0.9 --stop . --weights f16
gives 'tokens' tokenize base data/text.txt

"$wick" launch --nproc 2 -- true
status=0
"$wick" eval 2>/dev/null || status=$?
((status == 2))

#!/usr/bin/env bash
# Runs a sweep as a Slurm job array, one shard a task, and merges the shards once all have ended.
#   docs/examples/sweep.sbatch SWEEP.yaml SHARDS OUTPUT.db [sbatch options]
# The nodes must share the current folder, and have pmusim on their PATH. Submit it again to finish a killed sweep.
set -euo pipefail
[ $# -ge 3 ] || { echo "usage: $0 SWEEP.yaml SHARDS OUTPUT.db [sbatch options]" >&2; exit 2; }
sweep=$1 shards=$2 output=$3
shard_database() { echo "${output%.db}-$1-of-$shards.db"; }

case ${PMUSIM_STEP:-submit} in
  submit)
    submit() { sbatch --parsable "${@:2}" "${options[@]}" --export="ALL,PMUSIM_STEP=$1" "$0" "$sweep" "$shards" "$output"; }
    options=("${@:4}")
    array=$(submit shard --job-name=pmusim-sweep --array="1-$shards")
    submit merge --job-name=pmusim-merge --dependency="afterany:${array%%;*}"
    ;;
  shard)
    database=$(shard_database "$SLURM_ARRAY_TASK_ID")
    [ -e "$database" ] ||
      exec pmusim sweep "$sweep" --shard "$SLURM_ARRAY_TASK_ID/$shards" -j "${SLURM_CPUS_PER_TASK:-1}" -o "$database"
    ;;
  merge)
    # Given only those that exist, merge names the missing ones.
    finished=()
    for shard in $(seq "$shards"); do
      [ ! -e "$(shard_database "$shard")" ] || finished+=("$(shard_database "$shard")")
    done
    pmusim merge "${finished[@]}" -o "$output"
    rm -- "${finished[@]}"
    ;;
esac

#!/bin/bash
# Runs a command with a cluster of daemons that lasts as long as the job. Submit it from a folder that all nodes share:
#
#   sbatch --nodes 4 --ntasks-per-node 8 train.sbatch python train.py
#
# SHARDFEED_ variables, such as SHARDFEED_CACHE_DIR, reach the daemons. The cache stays for the next job.
#
#SBATCH --job-name=shardfeed
#SBATCH --exclusive
set -euo pipefail
: "${1:?give the training command after the name of this script}"

# Not the default home, whose daemon would keep this job's settings.
export SHARDFEED_HOME=${SHARDFEED_HOME:-/var/tmp/shardfeed-$UID-slurm}
on_every_node=(srun --overlap --whole --cpu-bind=none --gres=none --mpi=none
    --nodes="$SLURM_JOB_NUM_NODES" --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1)
seeds=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1,3p | paste -sd,)

key=$(mktemp "$PWD/.shardfeed-key-XXXXXX")
finish() {
    rm -f "$key"
    "${on_every_node[@]}" shardfeed stop --forget || true
}
trap finish EXIT
shardfeed keygen >"$key"

# A worker restarts a daemon that dies, so one death must not end the others.
"${on_every_node[@]}" --kill-on-bad-exit=0 --wait=0 \
    shardfeed serve --key-file "$key" --bind "${SHARDFEED_BIND:-:7946}" --join "$seeds" &

# A worker that came first would start a lone daemon.
"${on_every_node[@]}" timeout 90 sh -c 'until shardfeed status >/dev/null 2>&1; do sleep 0.2; done' || {
    echo "a node's daemon did not start: see its message above" >&2
    exit 1
}

srun --overlap "$@"

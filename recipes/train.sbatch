#!/usr/bin/env bash
# Trains over as many Slurm jobs as it takes. Its arguments are those of `ingot train`:
#
#   sbatch --nodes=4 --ntasks-per-node=8 --time=24:00:00 recipes/train.sbatch run.yaml parallel.shard=8
#
# INGOT names the program (default: ingot). `out` must be on a file system that all nodes share.
#SBATCH --job-name=ingot
#SBATCH --requeue
#SBATCH --open-mode=append
# ingot also stops by its own clock, checkpoint.time_margin before the limit.
#SBATCH --signal=B:USR1@300
set -u

# The ranks save, and exit with 75.
trap 'scancel --signal=USR1 "$SLURM_JOB_ID"' USR1
# Slurm sends this to the ranks itself, and decides whether the job comes back.
requeue=true
trap 'requeue=false' TERM

# INGOT_SRUN_MPI=none is for a Slurm without PMIx. The ranks then know each other by this secret.
INGOT_JOB_KEY=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
export INGOT_JOB_KEY
srun --mpi="${INGOT_SRUN_MPI:-pmix}" --kill-on-bad-exit=1 "${INGOT:-ingot}" train "$@" &
ranks=$!
# A signal ends a wait early. Waiting for a process that has ended gives its status again.
while kill -0 "$ranks" 2>/dev/null; do wait "$ranks"; done
wait "$ranks"
status=$?

if [ "$status" -eq 75 ] && $requeue; then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"

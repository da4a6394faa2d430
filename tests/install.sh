#!/usr/bin/env bash
# Installs the project as users do, from a wheel and from git, and sweeps from an empty folder.
# OFFLINE may name a command to run the sweeps under. The git install takes the last commit.
set -euo pipefail

checkout=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$python" -m venv "$scratch/builder"
"$scratch/builder/bin/python" -m pip --quiet install --constraint "$checkout/constraints.txt" build
"$scratch/builder/bin/python" -m build --outdir "$scratch/dist" "$checkout"
"$python" -m venv "$scratch/venv"
pip=("$scratch/venv/bin/python" -m pip --quiet)

# The trials are short, since a missing file or dependency shows at any length. The first sweep
# goes past TPE's ten random trials. The second finds the kernels that the first compiled.
short=(stop.max_epochs=50 search.ais_steps=100 'classifier={c: [10], gamma: [1]}' search.concurrency=1)
trials=24
for package in "$scratch"/dist/*.whl "git+file://$checkout"; do
    echo "== $package"
    "${pip[@]}" install --constraint "$checkout/constraints.txt" "$package"
    folder=$(mktemp -d "$scratch/empty.XXXX")
    (cd "$folder" && ${OFFLINE:+"$OFFLINE"} "$scratch/venv/bin/rbm-sweep" run digits "search.trials=$trials" "${short[@]}") |
        tee "$scratch/output"
    grep -q "^digits: $trials of $trials trials" "$scratch/output"
    test -s "$folder"/runs/digits-*/best/model.safetensors
    test -s "$folder"/runs/digits-*/report.html
    test -s "$folder/runs/mlflow.db"
    "$scratch/venv/bin/rbm-sweep" schema >/dev/null
    # Submitting needs nothing of the `cluster` extra, which is for the nodes.
    ${OFFLINE:+"$OFFLINE"} "$scratch/venv/bin/rbm-sweep" jobs list http://127.0.0.1:0 2>"$scratch/output" || true
    grep -q 'Failed to connect to Ray' "$scratch/output"
    "${pip[@]}" uninstall --yes rbm-sweep
    trials=2
done

"""Runs a sweep through a plain `ray submit`. It takes what follows TARGET in `rbm-sweep submit`:

    ray submit cluster.yaml tune_configs/clusters/entry.py -- digits search.trials=8

Files are looked for on the head, and its shell expands the arguments once more.
"""

import sys

from sweeps.cli import main

if __name__ == "__main__":
    sys.argv[1:1] = ["submit", "auto"]
    main()

"""Runs a sweep through a plain `ray submit`.

Its arguments are those that follow TARGET in `rbm-sweep submit`:

    ray submit cluster.yaml tune_configs/clusters/entry.py -- digits search.trials=8

No file is uploaded, so paths name files on the head. The head's shell expands the arguments again.
"""

import sys

from sweeps.cli import main

if __name__ == "__main__":
    sys.argv[1:1] = ["submit", "auto"]
    main()

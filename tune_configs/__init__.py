"""Ready sweeps. `rbm-sweep run NAME` reads NAME.yaml from here."""

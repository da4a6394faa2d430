"""How true the samples of a sweep with no config are, by scores that share no code with ours.

It reads the folders that `no_config.py --only ising_1.8 genomes --keep FOLDER` leaves.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import sweeps
from sweeps.folder.sweep_folder import SweepFolder
from sweeps.planning.stored_config import stored_data

ISING_SAMPLES, SIDE, TEMPERATURE = 10_000, 8, 1.8
DRAWS = 20  # of each kind of set, since one set's error is mostly the luck of its clusters


def exact_energy() -> float:
    """The Ising model's energy per spin, from the transfer matrix between rows."""
    rows = 1 - 2 * (np.arange(2**SIDE)[:, None] >> np.arange(SIDE) & 1)
    within = (rows * np.roll(rows, 1, 1)).sum(1)
    bonds = rows @ rows.T + (within[:, None] + within) / 2

    def log_z(beta: float) -> float:
        return float(np.log(np.sum(np.linalg.eigvalsh(np.exp(beta * bonds)) ** SIDE)))

    step, beta = 1e-5, 1 / TEMPERATURE
    return -(log_z(beta + step) - log_z(beta - step)) / (2 * step) / SIDE**2


def ising(folder: Path) -> bool:
    spins = sweeps.Model(folder).sample(ISING_SAMPLES).to_numpy(float).reshape(-1, SIDE, SIDE)
    up = float(np.mean(1 + np.sign(spins.sum((1, 2))))) / 2
    energy = -sum(float(np.mean(spins * np.roll(spins, 1, axis))) for axis in (1, 2))
    exact = exact_energy()
    print(f"{folder.name}: {up:.1%} are up. Energy per spin {energy:.4f}, exactly {exact:.4f}")
    return 0.45 <= up <= 0.55 and abs(energy / exact - 1) <= 0.01


def genomes(folder: Path) -> bool:
    parts, random = stored_data(SweepFolder.open(folder)).parts, np.random.default_rng(0)
    train, size = parts["train"].values.astype(float), len(parts["test"].values)
    upper = np.triu_indices(train.shape[1], 1)
    means, covariances = train.mean(0), np.cov(train.T)[upper]

    def scores(pool: NDArray[np.float64]) -> NDArray[np.float64]:
        found = []
        for _ in range(DRAWS):
            x = pool[random.permutation(len(pool))[:size]]
            error = np.sqrt(np.mean((x.mean(0) - means) ** 2))
            found.append((error, np.corrcoef(np.cov(x.T)[upper], covariances)[0, 1]))
        return np.asarray(np.mean(found, 0))

    own = scores(sweeps.Model(folder).sample(4 * size).to_numpy(float))
    real = scores(np.concatenate([parts["valid"].values, parts["test"].values]).astype(float))
    print(
        f"{folder.name}: for {size} rows, the RMSE of allele frequencies is {own[0]:.4f}, against "
        f"{real[0]:.4f} for held-out rows. r of covariances {own[1]:.3f}, against {real[1]:.3f}"
    )
    return bool(own[0] <= 1.3 * real[0] and own[1] >= real[1] - 0.02)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder
    judged = {path.name: ising(path) for path in sorted(root.glob("ising_1.8-*"))}
    judged |= {path.name: genomes(path) for path in sorted(root.glob("genomes-*"))}
    if not judged:
        sys.exit(f"{root} has no such sweep.")
    if missed := [name for name, is_met in judged.items() if not is_met]:
        sys.exit(f"Missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()

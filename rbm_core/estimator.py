"""A scikit-learn transformer that trains until its ξ has peaked."""

import warnings
import zlib
from numbers import Integral, Real
from typing import Any, ClassVar, Self, get_args

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import BernoulliRBM
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from rbm_core.backends.backend import KERNELS
from rbm_core.data.coding.encoding import Coding
from rbm_core.data.dataset import Dataset, Rows
from rbm_core.data.neighbours import most_neighbours
from rbm_core.fitting.fit import Fit
from rbm_core.measures.spacing import automatic_spacing
from rbm_core.peak import DEFAULT_PATIENCE, RISE_NATS, PeakRule, least_gain
from rbm_core.settings import Optimizer, Sampler, Schedule, Training, Watching, XiVariant, with_term
from rbm_core.system.blocks import row_blocks
from rbm_core.system.threads import one_thread

FLOATS = (np.float64, np.float32)
MAX_EPOCHS = 2000
FEWEST_POINTS = 10
MIN_VALIDATION_ROWS = 10
UNITS_PER_SCORE = 32
# `partial_fit` is scikit-learn's own update, which knows none of these.
UNUSED_BY_PARTIAL_FIT = (
    *("sampler", "gibbs_steps", "weight_decay", "momentum", "bhattacharyya_weight"),
    *("centered", "averaging", "optimizer", "schedule", "schedule_updates", "l1"),
)


class RBM(BernoulliRBM):  # type: ignore[misc]
    """A binary RBM that keeps its weights from the peak of ξ, on rows that it holds out.

    ξ is a ratio of probabilities that rises and falls with the log-likelihood, so training can end
    where more of it stops helping. The class takes the arguments of scikit-learn's `BernoulliRBM`,
    and has its methods and attributes. Each method clips values outside 0..1, with a warning.

    Args:
        n_components: The number of hidden units.
        learning_rate: The size of a step along the mean gradient of a batch.
        batch_size: The number of rows in each update.
        n_iter: The most epochs to train. None is 2,000, with a warning if ξ has not peaked by then.
        verbose: Whether to print each point of the curve.
        random_state: A seed or a `RandomState`, as elsewhere in scikit-learn.
        sampler: Where the model's own samples come from: "pcd" (persistent contrastive divergence,
            as in `BernoulliRBM`), "cd", "fpcd" (PCD with fast weights), "pt" (parallel tempering),
            "ptt" (parallel trajectory tempering) or "rdm" (chains that start from noise).
        gibbs_steps: The number of Gibbs steps in each update.
        weight_decay: The factor of the L2 penalty on the weights.
        momentum: The share of each step that is carried into the next, from 0 to below 1.
        bhattacharyya_weight: λ, the weight of the term that pushes classes apart. Above 0, `fit`
            needs the classes as y.
        n_neighbors: k, the number of nearest rows of other classes that each row is paired with.
        xi: Which ξ ends training: "tracked", "complement", "mean_complement" or "random". With
            "none", it trains for `n_iter` epochs, and keeps the last weights.
        patience: The fewest points of the curve to wait for after its last gain.
        validation_fraction: The share of rows on which ξ is measured. With 0, or fewer than ten
            such rows, it is measured on the training rows.
        centered: Whether to follow the centred gradient, which often gives a better likelihood.
        averaging: The number of updates that a running average of the weights remembers. That
            average is what is measured and kept. With 0, the last weights are.
        optimizer: "sgd" or "adam". Adam needs a far lower rate, such as 0.003. It takes `momentum`
            as its β₁, and 0.9 if that is 0.
        schedule: How the rate falls. After t updates it is divided by 1 + t / `schedule_updates`
            for "inverse", and by the root of that for "inverse_sqrt". "constant" leaves it alone.
        schedule_updates: The schedule's time scale, in updates.
        l1: The factor of the L1 penalty on the weights.

    Attributes:
        peak_epoch_: The epoch of the weights that were kept.
        n_iter_: The epochs that were trained.
        stop_reason_: "xi_peak", "xi_plateau" or "max_epochs".
        curve_: A dict of arrays, with `epoch` and each metric that was measured.

    Example:
        >>> from sklearn.datasets import load_digits
        >>> from rbm_core import RBM
        >>> x = load_digits().data / 16
        >>> rbm = RBM(n_components=12, n_iter=20, random_state=0).fit(x)
        >>> rbm.transform(x).shape
        (1797, 12)
        >>> rbm.peak_epoch_ <= rbm.n_iter_
        True
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = BernoulliRBM._parameter_constraints | {
        "n_iter": [Interval(Integral, 0, None, closed="left"), None],
        "sampler": [StrOptions(set(get_args(Sampler)))],
        "gibbs_steps": [Interval(Integral, 1, None, closed="left")],
        "weight_decay": [Interval(Real, 0, None, closed="left")],
        "momentum": [Interval(Real, 0, 1, closed="left")],
        "bhattacharyya_weight": [Interval(Real, 0, np.inf, closed="both")],
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "xi": [StrOptions(set(get_args(XiVariant)))],
        "patience": [Interval(Integral, 2, None, closed="left")],
        "validation_fraction": [Interval(Real, 0, 1, closed="left")],
        "centered": ["boolean"],
        "averaging": [Interval(Integral, 0, None, closed="left")],
        "optimizer": [StrOptions(set(get_args(Optimizer)))],
        "schedule": [StrOptions(set(get_args(Schedule)))],
        "schedule_updates": [Interval(Integral, 1, None, closed="left")],
        "l1": [Interval(Real, 0, None, closed="left")],
    }

    def __init__(
        self,
        n_components: int = 256,
        *,
        learning_rate: float = 0.1,
        batch_size: int = 10,
        n_iter: int | None = None,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        sampler: Sampler = "pcd",
        gibbs_steps: int = 1,
        weight_decay: float = 0.0,
        momentum: float = 0.0,
        bhattacharyya_weight: float = 0.0,
        n_neighbors: int = 5,
        xi: XiVariant = "tracked",
        patience: int = DEFAULT_PATIENCE,
        validation_fraction: float = 0.1,
        centered: bool = False,
        averaging: int = 0,
        optimizer: Optimizer = "sgd",
        schedule: Schedule = "constant",
        schedule_updates: int = Training.schedule_updates,
        l1: float = 0.0,
    ) -> None:
        self.n_components, self.learning_rate = n_components, learning_rate
        self.batch_size, self.n_iter = batch_size, n_iter
        self.verbose, self.random_state = verbose, random_state
        self.sampler, self.gibbs_steps = sampler, gibbs_steps
        self.weight_decay, self.momentum = weight_decay, momentum
        self.bhattacharyya_weight, self.n_neighbors = bhattacharyya_weight, n_neighbors
        self.xi, self.patience, self.validation_fraction = xi, patience, validation_fraction
        self.centered, self.averaging, self.optimizer, self.l1 = centered, averaging, optimizer, l1
        self.schedule, self.schedule_updates = schedule, schedule_updates

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An estimator that an earlier release pickled gets the defaults of newer arguments."""
        super().__setstate__(RBM().get_params() | state)

    def fit(self, X: Any, y: Any = None) -> Self:  # noqa: N803
        """Train until ξ has peaked, and keep the weights from the peak.

        Args:
            X: Rows × units in 0..1, as an array, a sparse matrix or a data frame.
            y: The class of each row. Only the Bhattacharyya term uses it.

        Raises:
            ValueError: An argument is invalid, or training diverged.

        Warns:
            ConvergenceWarning: The kept weights are no better than the untrained ones, or ξ had
                not peaked by the default cap.
        """
        self._validate_params()
        rows = validate_data(self, X, accept_sparse="csr", dtype=FLOATS)
        random = check_random_state(self.random_state)
        data = self._dataset(_clipped(rows), y, random)
        with one_thread():
            fit = Fit(
                data, self._training(data), self._watching(data), random.randint(2**31), KERNELS
            )
            self._advance(fit)
            while self.n_iter != 0 and not fit.verdict.reason:
                self._advance(fit)
        if fit.verdict.reason == "diverged":
            raise ValueError(
                f"Training diverged by epoch {fit.epoch}. Lower learning_rate, momentum or "
                "bhattacharyya_weight."
            )
        if fault := self._convergence_fault(fit):
            warnings.warn(fault, ConvergenceWarning, stacklevel=2)
        model = (fit.peak_models or [fit.replicas[0].model])[0]
        weights, visible_bias, hidden_bias = (t.numpy().astype(rows.dtype) for t in model)
        self.components_ = weights.T
        self.intercept_visible_, self.intercept_hidden_ = visible_bias, hidden_bias
        self._n_features_out = self.n_components
        # `BernoulliRBM.partial_fit` expects to find its persistent chains here.
        self.h_samples_ = np.zeros((self.batch_size, self.n_components), rows.dtype)
        self.curve_ = {
            name: np.array(values) for name, values in fit.curve.items() if name != "seconds"
        }
        self.peak_epoch_ = int(fit.curve["epoch"][fit.verdict.peak or 0])
        self.n_iter_, self.stop_reason_ = fit.epoch, fit.verdict.reason or "max_epochs"
        return self

    def _convergence_fault(self, fit: Fit) -> str | None:
        if (peak := fit.verdict.peak) is None:  # n_iter is 0
            return None
        likelihood = np.array(fit.curve["log_likelihood"])
        overlap = np.array(fit.curve.get("log_bhattacharyya", 0 * likelihood))
        objective = with_term(likelihood, overlap, self.bhattacharyya_weight)
        enough = least_gain(objective[0])
        if objective[peak] - objective[0] <= enough:
            has_fallen = objective.min() < objective[0] - RISE_NATS
            fix = "a lower learning_rate, or averaging=1000"
            return (
                "Training ended no better than it began: the log-likelihood is "
                f"{likelihood[peak]:.2f} at the kept epoch, and was {likelihood[0]:.2f} untrained. "
                f"Try {fix if has_fallen else 'a higher learning_rate, or more epochs'}."
            )
        if fit.verdict.reason == "max_epochs" and self.n_iter is None and self.xi != "none":
            return f"ξ had not peaked in {MAX_EPOCHS} epochs. Set n_iter."
        return None

    def transform(self, X: Any) -> Any:  # noqa: N803
        """E[h|x] for each row.

        Args:
            X: Rows × units in 0..1.
        """
        check_is_fitted(self)
        rows = validate_data(self, X, accept_sparse="csr", dtype=FLOATS, reset=False)
        return expit(_clipped(rows) @ self.components_.T + self.intercept_hidden_)

    def gibbs(self, v: Any) -> Any:
        """The rows after one Gibbs step.

        Args:
            v: Rows × units in 0..1, or one such row.
        """
        check_is_fitted(self)
        return super().gibbs(_clipped(v))

    def partial_fit(self, X: Any, y: Any = None) -> Self:  # noqa: N803
        """Make one of `BernoulliRBM`'s own updates, by plain PCD-1. ξ is not measured.

        It warns if an argument was set that this update can't follow, such as `momentum`.

        Args:
            X: One batch of rows.
            y: Not used.

        Example:
            >>> from rbm_core import RBM
            >>> RBM(n_components=2).partial_fit([[0, 1, 1], [1, 0, 0]]).components_.shape
            (2, 3)
        """
        defaults = RBM().get_params()
        if unused := [n for n in UNUSED_BY_PARTIAL_FIT if getattr(self, n) != defaults[n]]:
            warnings.warn(
                f"partial_fit makes plain PCD-1 updates, and ignores {', '.join(unused)}. Use fit.",
                stacklevel=2,
            )
        super().partial_fit(_clipped(X), y)
        return self

    def score_samples(self, X: Any) -> NDArray[np.float64]:  # noqa: N803
        """Each row's log pseudo-likelihood, Σᵢ log P(xᵢ | the other units).

        It is exact up to 32 units. Above that, it is estimated from 32 units that are chosen by the
        row's own content. So, unlike in `BernoulliRBM`, a row always gets the same score.

        Args:
            X: The rows to score.

        Example:
            >>> from rbm_core import RBM
            >>> rbm = RBM(n_components=2, n_iter=5, random_state=0).fit([[0, 1, 1], [0, 1, 0]])
            >>> usual, unusual = rbm.score_samples([[0, 1, 1], [1, 0, 1]])
            >>> bool(usual > unusual)
            True
        """
        check_is_fitted(self)
        rows = _clipped(validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False))
        blocks = row_blocks(rows.shape, 8 * len(self.components_))
        return np.concatenate([self._pseudo_likelihood(_dense(rows[block])) for block in blocks])

    def _pseudo_likelihood(self, x: NDArray[np.float64]) -> NDArray[np.float64]:
        weights, units = self.components_.T.astype(float), x.shape[1]
        a, count = x @ weights + self.intercept_hidden_, min(units, UNITS_PER_SCORE)
        first = np.array([zlib.crc32(row.tobytes()) for row in x])
        unflipped, total = np.logaddexp(0, a).sum(1), np.zeros(len(x))
        for step in range(count):
            unit = (first + step * units // count) % units
            flip = 1 - 2 * x[np.arange(len(x)), unit]
            flipped = np.logaddexp(0, a + flip[:, None] * weights[unit]).sum(1)
            total -= np.logaddexp(0, flip * self.intercept_visible_[unit] + flipped - unflipped)
        return np.asarray(total * units / count)

    def _dataset(self, rows: Any, y: Any, random: np.random.RandomState) -> Dataset:
        values = _dense(rows.astype(np.float32))
        labels = None
        if self.bhattacharyya_weight:
            if y is None or np.size(y) != len(values):
                raise ValueError("bhattacharyya_weight > 0 needs a class for each row of X, as y.")
            labels = np.unique(np.ravel(y), return_inverse=True)[1].astype(np.int64)
        held_out = int(self.validation_fraction * len(values))
        if self.xi == "none" or held_out < MIN_VALIDATION_ROWS:
            held_out = 0
        order = random.permutation(len(values))
        valid, train = (
            Rows(values[part], None if labels is None else labels[part])
            for part in np.split(order, [held_out])
        )
        data = Dataset(train, valid if held_out else None, Coding(values.shape[1], (0, 1), "none"))
        if labels is None:
            return data
        if not (available := most_neighbours(train.classes)):
            raise ValueError(
                "bhattacharyya_weight > 0 needs two classes or more, and y has 1 class."
            )
        return data.with_neighbours(min(self.n_neighbors, available))

    def _training(self, data: Dataset) -> Training:
        return Training(
            int(self.n_components),
            float(self.learning_rate),
            int(self.batch_size),
            float(self.weight_decay),
            float(self.momentum),
            int(self.gibbs_steps),
            float(self.bhattacharyya_weight),
            sampler=self.sampler,
            chains=min(int(self.batch_size), len(data.train.values)),
            centered=bool(self.centered),
            averaging=int(self.averaging),
            optimizer=self.optimizer,
            schedule=self.schedule,
            schedule_updates=int(self.schedule_updates),
            l1=float(self.l1),
        )

    def _watching(self, data: Dataset) -> Watching:
        cap, rows = int(self.n_iter or MAX_EPOCHS), "valid" if data.valid else "train"
        return Watching(
            every=max(1, min(automatic_spacing(data, rows), cap // FEWEST_POINTS)),
            rule=PeakRule(None if self.xi == "none" else int(self.patience), max_epochs=cap),
            xi=self.xi,
            rows="valid" if data.valid else "train",
            includes_term=bool(self.bhattacharyya_weight),
        )

    def _advance(self, fit: Fit) -> None:
        fit.advance()
        if self.verbose:
            print(
                f"[RBM] Epoch {fit.epoch}, log ξ = {fit.watched[-1]:.2f}, time = {fit.seconds:.2f}s"
            )


def _clipped(rows: Any) -> Any:
    """The rows within 0..1, with a warning unless they were. A data frame stays one."""
    values = check_array(rows, accept_sparse="csr", dtype=FLOATS, ensure_2d=False, input_name="X")
    low, high = values.min(), values.max()
    if low >= 0 and high <= 1:
        return rows
    warnings.warn(
        f"X runs from {low:g} to {high:g}, and is clipped to 0..1. "
        "Scale it first, as with MinMaxScaler.",
        stacklevel=3,
    )
    if scipy.sparse.issparse(values):
        return values.maximum(0).minimum(1)
    return rows.clip(0, 1) if hasattr(rows, "iloc") else values.clip(0, 1)


def _dense(rows: Any) -> NDArray[Any]:
    return np.ascontiguousarray(rows.toarray() if scipy.sparse.issparse(rows) else rows)

import pytest

from rbm_core.backends.kernels import xi as kernel
from rbm_core.measures import xi
from rbm_core.model.random_numbers import repeating_uniform
from tests.builders import random_model, random_rows


@pytest.mark.parametrize("variants", [["complement", "random"], list(xi.VARIANTS)], ids=len)
@pytest.mark.parametrize(
    ("rows", "visible", "hidden"), [(1, 1, 1), (30, 16, 8), (300, 9, 70), (600, 130, 3)]
)
def test_the_kernel_measures_what_the_torch_path_does(rows, visible, hidden, variants):
    x = random_rows(rows, visible)
    given = random_model(visible, hidden, 0.5), x, variants, repeating_uniform(3, x.device)
    assert kernel.row_means(*given) == pytest.approx(xi.row_means(*given), rel=1e-6, abs=1e-6)

from rbm_core.data.published.built_in import bars_and_stripes, digits, shifter
from tests.oracles import states


def as_texts(rows):
    return ["".join(str(int(bit)) for bit in row) for row in rows]


def test_bars_and_stripes_are_the_images_with_equal_rows_or_equal_columns():
    images = states(16).reshape(-1, 4, 4)
    wanted = (images == images[:, :1]).all((1, 2)) | (images == images[:, :, :1]).all((1, 2))
    assert wanted.sum() == 30
    assert sorted(as_texts(bars_and_stripes().values)) == as_texts(states(16)[wanted])


def test_the_shifters_code_names_its_rotation():
    rows = as_texts(shifter().values)
    assert len(set(rows)) == len(rows) == 768
    for row in rows:
        pattern = row[:8]
        rotated = {
            "001": pattern[1:] + pattern[0],
            "010": pattern,
            "100": pattern[-1] + pattern[:-1],
        }
        assert row[11:] == rotated[row[8:11]]


def test_digits():
    source = digits()
    assert source.values.shape == (1797, 64)
    assert (source.values.min(), source.values.max()) == source.known_range
    assert sorted(set(source.labels)) == list("0123456789")

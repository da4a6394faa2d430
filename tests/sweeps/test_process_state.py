import signal

import pytest

from sweeps.process_state import signal_handlers_kept


def test_a_deferred_interrupt_arrives_after_the_block():
    steps = []

    def start():
        with signal_handlers_kept(defer=True):
            signal.raise_signal(signal.SIGINT)
            steps.append("went on")

    with pytest.raises(KeyboardInterrupt):
        start()
    assert steps == ["went on"]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler

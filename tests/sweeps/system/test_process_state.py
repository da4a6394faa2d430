import logging
import signal

import pytest

from sweeps.system.process_state import logging_to, signal_handlers_kept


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


def test_a_handler_that_an_interrupt_leaves_behind_defers_no_more():
    with signal_handlers_kept(defer=True):
        left_behind = signal.getsignal(signal.SIGINT)
    assert left_behind is not signal.default_int_handler
    with pytest.raises(KeyboardInterrupt):
        left_behind(signal.SIGINT, None)


def test_a_library_that_is_imported_meanwhile_keeps_only_its_own_handler(tmp_path, monkeypatch):
    logger, own = logging.getLogger("optuna"), logging.NullHandler()
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", logger.propagate)
    with logging_to(tmp_path / "sweep.log"):
        logger.addHandler(own)
    assert logger.handlers == [own]

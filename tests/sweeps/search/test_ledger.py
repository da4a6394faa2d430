from dataclasses import replace

from sweeps.search.ledger import Ledger
from tests.sweeps.results.made_up_sweeps import facts_of


def test_the_best_model_follows_a_winner_that_goes_on_after_its_time_ran_out(workdir):
    facts = facts_of(["max_time", "xi_peak"])
    folder, (winner, other) = facts.folder, facts.records
    folder.model(0).write_bytes(b"cut short")
    ledger = Ledger(folder, facts.objectives, [], earlier=facts.records)
    ledger.revise(other)
    assert folder.best_model.read_bytes() == b"cut short"
    folder.model(0).write_bytes(b"trained on")
    ledger.report(replace(winner, log_likelihood=1), {}, "xi_peak")
    assert folder.best_model.read_bytes() == b"trained on"

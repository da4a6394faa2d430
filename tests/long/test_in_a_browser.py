"""One sweep, as its user meets it: in the report, in MLflow's UI and in optuna-dashboard."""

import contextlib
import csv
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect, sync_playwright
from sklearn.datasets import load_digits

import sweeps
from rbm_core.fidelity.verdicts import SCORES
from sweeps.api import train
from tests.commands import COMMAND, eventually, fetch, free_port, in_background
from tests.tracked import children_in, runs_in

TRIALS = 10
NAME = "</script><img src=x onerror=alert(1)> it's [b]50%"
CLASSES = np.array(["=1+1", "<b>two</b>", "3' or '1"])
FIGURES = "xi likelihood history importance parallel lambda-k pareto means correlations pca"
FIGURES += " filters samples"
PATIENCE = 60_000  # in ms, against hangs


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    x, y = load_digits(n_class=3, return_X_y=True)
    frame = pd.DataFrame(x.astype(int), columns=[f"=<i>{unit}" for unit in range(64)])
    settings = {
        "name": NAME,
        "data.range": [0, 16],
        # No trial of this search diverges, and no two have the same decay.
        "trial": {
            "lambda": {"low": 0.01, "high": 1, "log": True},
            "k": [3, 5, 20],
            "learning_rate": {"low": 0.01, "high": 0.3, "log": True},
            "weight_decay": {"low": 1e-6, "high": 1e-2, "log": True},
            "hidden_units": 12,
        },
        "search": {"trials": TRIALS, "objective": ["validation_error", "log_likelihood"]},
        "search.concurrency": 1,
        "search.start": [],
        "stop": {"max_epochs": 600, "every": 5},
    }
    with contextlib.chdir(home := tmp_path_factory.mktemp("swept")):
        sweep = sweeps.run(frame, settings, labels=CLASSES[y], out="out")
    store = f"sqlite:///{home}/runs/mlflow.db"
    return SimpleNamespace(sweep=sweep, home=home, store=store, frame=frame, trials=sweep.trials)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def new_page(browser):
    page = browser.new_page(viewport={"width": 1500, "height": 900})
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    return page


@pytest.fixture
def page(browser, request, tmp_path):
    with new_page(browser) as page:
        yield page
        page.screenshot(path=tmp_path / f"{request.node.name}.png")


@pytest.fixture(scope="module")
def drawn_report(browser, swept):
    """The report's page, drawn once for all tests, and a list that collects its faults."""
    faults, url = [], (swept.sweep.path / "report.html").as_uri()

    def note_error(message):
        if message.type == "error":
            faults.append(message.text)

    def note_outside_request(request):
        if not request.url.startswith((url, "data:", "blob:")):
            faults.append(request.url)

    with new_page(browser) as page:
        page.on("console", note_error)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", note_outside_request)
        page.goto(url)
        page.wait_for_selector("body[data-drawn]")
        yield page, faults


@pytest.fixture
def report(drawn_report):
    """The report's page. Whatever a test does, it may cause no error, dialog or request."""
    page, faults = drawn_report
    page.evaluate("scrollTo(0, 0)")
    yield page
    assert faults == []


def downloaded(page, selector):
    page.wait_for_timeout(150)  # Chromium drops downloads beyond ten a second
    with page.expect_download() as download:
        page.click(selector)
    return Path(download.value.path()).read_text("utf-8-sig")


def test_the_report_opens_with_the_answer(report, swept):
    best, assessment = swept.trials.iloc[swept.sweep.best_trial_id], swept.sweep.assessment
    assert report.inner_text("h1") == NAME
    assert all(name in report.inner_text("#record") for name in CLASSES)
    answer, test = report.inner_text("#answer"), assessment["winner"]["test_error"]
    for said in (
        f"Trial {best.trial_id} is the best",
        f"λ {best['lambda']:.3g}",
        f"95% interval {test['low']:.2%} to {test['high']:.2%}",
        f"the raw input\t{assessment['raw_input']['validation_error']['value']:.2%}",
        f"and stopped at {best.last_epoch:,.0f}",
    ):
        assert said in answer
    assert report.locator("#baselines").bounding_box()["y"] < 800


def test_the_leaderboard_sorts_by_number_and_chooses_the_curves(report, swept):
    for order in True, False:
        report.get_by_role("button", name="weight decay").click()
        shown = map(int, report.locator("#trials td:nth-child(3)").all_inner_texts())
        assert list(shown) == list(
            swept.trials.sort_values("weight_decay", ascending=order).trial_id
        )
    box = report.locator("#trials input:not(:checked)").first
    trial = swept.trials.iloc[int(box.get_attribute("aria-label").split()[-1])]
    box.click()
    line, stop, peak = report.eval_on_selector("#figure-xi .plot", "plot => plot.data")[-3:]
    curve = swept.sweep.curves.query("trial_id == @trial.trial_id")
    assert line["y"] == pytest.approx(list(curve.log_xi), rel=1e-6)
    assert (peak["x"], stop["x"]) == ([trial.peak_epoch], [trial.last_epoch])
    assert report.locator("#answer #fidelity tbody tr").count() == len(SCORES)


def test_a_tracked_curve_is_drawn_with_its_error_band(browser, tmp_path):
    short = ["stop.max_epochs=20", "stop.every=5", "search.ais_steps=100", "tracking.uri=none"]
    config = {"data": {"source": "digits", "label": "none"}, "search": {"recheck": 0}}
    sweep = train(config, short, tmp_path / "out")
    page = browser.new_page()
    page.goto((sweep.path / "report.html").as_uri())
    page.wait_for_selector("body[data-drawn]", timeout=PATIENCE)
    band = page.eval_on_selector("#figure-likelihood .plot", "plot => plot.data")[0]
    upper = sweep.curves.log_likelihood + 2 * sweep.curves.log_likelihood_stderr
    assert band["y"][: len(upper)] == pytest.approx(list(upper), rel=1e-5)
    page.close()


def test_each_figure_exports_as_svg_and_its_data_as_csv(report, swept):
    assert report.locator("figure").count() == len(FIGURES.split())
    tables = {}
    for name in FIGURES.split():
        picture = ElementTree.fromstring(downloaded(report, f"[data-svg={name}]"))
        kinds = {node.tag.rpartition("}")[2] for node in picture.iter()}
        assert ("image" if name in ("filters", "samples") else "path") in kinds
        tables[name] = pd.read_csv(io.StringIO(downloaded(report, f"[data-csv={name}]")))
        assert len(tables[name]) > 1
    finished = swept.trials.query("status == 'finished'").set_index("trial_id")
    assert tables["pareto"].set_index("trial_id").pareto.to_dict() == finished.pareto.to_dict()
    assert tables["lambda-k"].trials.sum() == len(finished)
    assert tables["importance"].importance.sum() == pytest.approx(1)
    assert tables["means"].unit[0] == "'=<i>0"
    valid = swept.frame[pd.read_parquet(swept.sweep.path / "split.parquet").split == "valid"]
    assert list(tables["means"]["validation rows"]) == pytest.approx(
        list(valid.mean() / 16), abs=0.15
    )
    rows = list(csv.DictReader(io.StringIO(downloaded(report, "[data-csv=trials]"))))
    assert {int(r["trial_id"]): float(r["lambda"]) for r in rows} == swept.trials[
        "lambda"
    ].to_dict()


def test_mlflows_ui_opens_on_the_sweep_compares_its_trials_and_draws_xi(page, swept):
    with in_background(COMMAND, "ui", "--port", port := free_port(), cwd=swept.home):
        eventually(lambda: fetch(f"http://127.0.0.1:{port}/health"))
        page.goto(re.search(r"http://\S+", (swept.home / "output.txt").read_text())[0])
        expect(page.get_by_text(f"{TRIALS} matching runs")).to_be_visible()
        top = page.locator(".ag-row[row-index='0']").get_by_role(
            "link", name=re.compile(r"^trial \d: λ")
        )
        trial = swept.trials.iloc[int(top.inner_text()[6])]
        assert trial.validation_error == swept.trials.validation_error.min()
        cells = page.locator(".ag-row[row-index='0'] [col-id^=metrics]")
        expect(cells.and_(page.locator("[col-id*=validation_error]"))).to_be_in_viewport()
        leftmost = min(cells.all(), key=lambda cell: cell.bounding_box()["x"])
        assert "validation_error" in leftmost.get_attribute("col-id")
        expect(page.locator(".ag-row[row-index='0'] [col-id*=lambda]")).to_contain_text(
            str(trial["lambda"])[:6]
        )

        page.goto(f"{page.url}&compareRunsMode=CHART")
        chart = page.locator("[data-testid=experiment-view-compare-runs-card]").first
        expect(chart.get_by_role("heading", name="log_xi")).to_be_visible()
        expect(chart.locator(".scatterlayer .trace").nth(TRIALS - 1)).to_be_attached()
        drawn = chart.locator(".js-plotly-plot").evaluate("plot => plot.data")
        for each in swept.trials.itertuples():
            own = next(t for t in drawn if t.get("name", "").startswith(f"trial {each.trial_id}:"))
            assert each.peak_epoch in own["x"]
        expect(page.get_by_text("Parallel Coordinates")).to_be_visible()

        for row in range(2):
            page.locator(f".ag-row[row-index='{row}'] input[type=checkbox]").first.check()
        page.get_by_role("button", name="Compare", exact=True).click()
        expect(page.get_by_text("Comparing 2 Runs")).to_be_visible()


def test_mlflow_has_the_sweeps_files_and_each_whole_curve(swept, tmp_path):
    client, [parent] = MlflowClient(swept.store), runs_in(swept.store, "sweep")
    manifest, tags = json.loads((swept.sweep.path / "sweep.json").read_text()), parent.data.tags
    assert (tags["data_fingerprint"], tags["version.torch"]) == (
        manifest["data_fingerprint"],
        manifest["versions"]["torch"],
    )
    for name in ("report.html", "sweep.yaml", "trials.parquet", "assessment.json"):
        sent = client.download_artifacts(parent.info.run_id, name, tmp_path)
        assert Path(sent).read_bytes() == (swept.sweep.path / name).read_bytes()
    for number, run in zip(range(TRIALS), children_in(swept.store), strict=True):
        sent = pd.read_parquet(
            client.download_artifacts(run.info.run_id, "curve.parquet", tmp_path)
        )
        assert sent.equals(pd.read_parquet(swept.sweep.path / f"trials/{number}/curve.parquet"))


SERVING = """
import json, sys, mlflow, pandas as pd
mlflow.set_tracking_uri(sys.argv[1])
version = mlflow.register_model(f"runs:/{sys.argv[2]}/model", "mine")
model = mlflow.pyfunc.load_model(f"models:/mine/{version.version}")
rows = pd.read_parquet("out/data/rows.parquet")
said = [model.predict(each).tolist() for each in (rows, rows.astype(float).iloc[:, ::-1], rows[:1])]
print(json.dumps([model.metadata.get_input_schema().input_names(), *said]))
"""


def test_the_logged_model_can_be_registered_and_gives_the_test_predictions_again(swept):
    [parent] = runs_in(swept.store, "sweep")
    command = [sys.executable, "-c", SERVING, swept.store, parent.info.run_id]
    result = subprocess.run(command, cwd=swept.home, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    names, said, from_floats, alone = json.loads(result.stdout.splitlines()[-1])
    stored = pd.read_parquet(swept.sweep.path / "test_predictions.parquet")
    assert names == list(swept.frame.columns)
    assert [said[row] for row in stored.row] == list(stored.winner)
    assert (from_floats, alone) == (said, said[:1])


def test_the_study_opens_in_optuna_dashboard(page, swept):
    dashboard = [
        Path(COMMAND).with_name("optuna-dashboard"),
        "optuna.journal",
        "--port",
        port := free_port(),
    ]
    with in_background(*dashboard, cwd=swept.sweep.path):
        study = json.loads(eventually(lambda: fetch(f"http://127.0.0.1:{port}/api/studies/0")))
        page.goto(f"http://127.0.0.1:{port}/dashboard/studies/0")
        expect(page.get_by_text("Pareto Front")).to_be_visible()
    assert [trial["values"][0] for trial in study["trials"]] == list(swept.trials.validation_error)
    assert study["objective_names"] == ["validation_error", "log_likelihood"]

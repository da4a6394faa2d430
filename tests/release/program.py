"""A program written against the release. It uses public names only.

Each probe returns what it saw, as JSON. `write_expected.py` kept the release's answers, and the
tests ask the same again. A probe runs in a copy of the fixtures, which is the working folder.
"""

import contextlib
import dataclasses
import gc
import inspect
import io
import json
import pickle
import signal
import sys
import warnings
from importlib.metadata import entry_points
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import torch
import yaml
from safetensors import safe_open

import rbm_core
import sweeps

FIXTURES = Path(__file__).parents[1] / "fixtures" / "release-1"
TINY = {"trial.hidden_units": 4, "stop.max_epochs": 20, "stop.every": 5, "tracking.uri": "none"}
FIXED = ["trial.learning_rate=0.1", "trial.weight_decay=0", "trial.lambda=0.1", "trial.k=3"]
READING = ["data.label=shape", "data.id=case", "data.one_hot=[colour]"]
PROBES = {}


@dataclasses.dataclass
class Probe:
    look: object
    # Training takes another path on another CPU, so what is newly trained keeps only its types.
    types_only: bool


def same_values(look):
    PROBES[look.__name__] = Probe(look, types_only=False)
    return look


def same_types(look):
    PROBES[look.__name__] = Probe(look, types_only=True)
    return look


def answer(name):
    return plain(PROBES[name].look())


def plain(seen):
    text = json.dumps(seen, default=lambda array: array.tolist())
    return json.loads(text.replace(f"{Path.cwd()}/", ""))


def command(*arguments, status=0):
    """Runs the installed entry point in this process, and returns its standard output."""
    (entry,) = entry_points(group="console_scripts", name="rbm-sweep")
    output, found = io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["rbm-sweep", *map(str, arguments)]),
        contextlib.redirect_stdout(output),
        process_left_as_it_was(),
    ):
        try:
            entry.load()()
        except SystemExit as ending:
            found = ending.code or 0
    assert found == status, f"{arguments} ended with status {found}."
    return output.getvalue()


@contextlib.contextmanager
def process_left_as_it_was():
    """A command takes its process for its own, and other tests run in this one."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    threshold = gc.get_threshold()
    try:
        yield
    finally:
        gc.set_threshold(*threshold)
        for number, handler in handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)


def as_arguments(overrides):
    return [f"{key}={json.dumps(value)}" for key, value in overrides.items()]


def printed_json(*arguments):
    return json.loads(command(*arguments, "--json"))


def printed_table(*arguments):
    return pd.read_csv(io.StringIO(command(*arguments)))


def rows():
    return pd.read_csv("shapes.csv")


def inputs():
    return rows().drop(columns=["case", "shape"])


def pixels():
    return rows().filter(like="pixel").to_numpy() / 255


def columns_of(frame):
    """A later release may add columns, which a dict by name allows."""
    return json.loads(frame.to_json(double_precision=15))


def signature(function):
    """Each argument's kind, its default, and its position if it can be given by that."""
    found = {}
    for position, (name, each) in enumerate(inspect.signature(function).parameters.items()):
        found[name] = {"default": "required" if each.default is each.empty else repr(each.default)}
        if each.kind is not each.POSITIONAL_ONLY:
            found[name]["by_name"] = True
        if each.kind is not each.KEYWORD_ONLY:
            found[name]["position"] = position
    required = [name for name, each in found.items() if each["default"] == "required"]
    return {"arguments": found, "required": " ".join(required)}


@same_values
def signatures():
    model, rbm = sweeps.Model, rbm_core.RBM
    functions = [
        *(sweeps.run, sweeps.resume, sweeps.load, sweeps.to_sequential),
        *(sweeps.Sweep, sweeps.XiPeakStopper, model, model.transform, model.predict, model.sample),
        *(rbm, rbm.fit, rbm.partial_fit, rbm.score_samples),
    ]
    exported = {name: callable(getattr(sweeps, name)) for name in sweeps.__all__}
    return {each.__qualname__: signature(each) for each in functions} | {"exported": exported}


def stored_sweep(name):
    sweep = sweeps.load(name)
    assert isinstance(sweep, sweeps.Sweep)
    assert isinstance(sweep.best_model, sweeps.Model)
    assert isinstance(sweep.path, Path)
    assert isinstance(sweep.best_model_path, Path)
    return {
        "path": str(sweep.path),
        "trials": columns_of(sweep.trials),
        "curves": columns_of(sweep.curves.groupby("trial_id").tail(3)),
        "points": len(sweep.curves),
        "best_trial_id": sweep.best_trial_id,
        "best_settings": sweep.best_settings,
        "best_model_path": str(sweep.best_model_path),
        "assessment": sweep.assessment,
        "results": printed_json("results", name),
    }


def stored_model(name):
    model, network = sweeps.load(name).best_model, sweeps.to_sequential(name)
    with warnings.catch_warnings(action="ignore"):  # So few steps don't mix.
        samples = model.sample(400, steps=2, start="noise", seed=1)
    units = torch.linspace(0, 1, 2 * network[0].in_features).reshape(2, -1)
    seen = {
        "weights": model.weights,
        "visible_bias": model.visible_bias,
        "hidden_bias": model.hidden_bias,
        "classes": model.classes,
        "of_a_frame": model.transform(inputs()[:4]),
        "of_reordered_columns": model.transform(inputs().iloc[:4, ::-1]),
        "of_a_file": model.transform("shapes.csv")[:4],
        "layers": [type(layer).__name__ for layer in network],
        "of_the_network": network(units).detach().numpy(),
        "features": columns_of(printed_table("features", name, "--split", "test")[:3]),
        "sample_values": {
            column: " ".join(map(str, sorted(set(values)))) for column, values in samples.items()
        },
    }
    if model.classes:
        seen["predictions"] = " ".join(model.predict(inputs()))
    return seen


for _name in ("finished", "stack", "interrupted"):
    PROBES[f"{_name}_sweep"] = Probe(lambda name=_name: stored_sweep(name), types_only=False)
    PROBES[f"{_name}_model"] = Probe(lambda name=_name: stored_model(name), types_only=False)


@same_values
def every_stored_model_file():
    files = (path for path in Path().rglob("model*.safetensors"))
    return {
        str(path): sweeps.Model(path).transform(inputs()[:1])
        for path in files
        if (FIXTURES / path).exists()
    }


@same_values
def exact_likelihoods():
    return {
        "all": printed_json("evaluate", "finished/best/model.safetensors", "shapes.csv"),
        "valid": printed_json("evaluate", "finished", "--split", "valid", "--method", "exact"),
        "stack": printed_json("evaluate", "stack", "--split", "test"),
    }


@same_types
def estimated_likelihoods():
    exact = printed_json("evaluate", "finished", "shapes.csv")["log_likelihood"]
    effort, seen = ["--chains", 64, "--steps", 300, "--seed", 1], {}
    for method in ("ais", "reverse_ais"):
        found = printed_json("evaluate", "finished", "shapes.csv", "--method", method, *effort)
        assert found["method"] == method
        assert abs(found["log_likelihood"] - exact) < 0.3
        seen[method] = found
    # Above 25 units in each layer, one estimator checks the other.
    zeros = np.zeros(26, np.float32)
    np.savez("wide.npz", weights=np.outer(zeros, zeros), visible_bias=zeros, hidden_bias=zeros)
    np.save("wide.npy", np.eye(26))
    return seen | {"auto": printed_json("evaluate", "wide.npz", "wide.npy", *effort)}


@same_values
def logged_model():
    import mlflow.pyfunc

    model = mlflow.pyfunc.load_model("logged-model")
    assert isinstance(model.get_raw_model(), sweeps.Model)
    return " ".join(model.predict(inputs()))


@same_values
def pickled_estimator():
    rbm = pickle.loads(Path("estimator.pickle").read_bytes())
    assert type(rbm) is rbm_core.RBM
    return {
        "params": rbm.get_params(),
        "features": rbm.transform(pixels()[:4]),
        "scores": rbm.score_samples(pixels()[:4]),
        "ending": [rbm.peak_epoch_, rbm.n_iter_, rbm.stop_reason_],
    }


@same_types
def fitted_estimator():
    x, y = pixels(), rows()["shape"]
    rbm = rbm_core.RBM(
        4,
        learning_rate=0.05,
        batch_size=20,
        n_iter=10,
        verbose=0,
        random_state=0,
        sampler="cd",
        gibbs_steps=1,
        weight_decay=1e-4,
        momentum=0.5,
        bhattacharyya_weight=0.1,
        n_neighbors=3,
        xi="tracked",
        patience=5,
        validation_fraction=0.2,
    )
    return {
        "fit_transform": rbm.fit_transform(x, y)[:1],
        "attributes": {name: value for name, value in vars(rbm).items() if name.endswith("_")},
        "transform": rbm.transform(x[:1]),
        "score_samples": rbm.score_samples(x[:1]),
        "names": rbm.get_feature_names_out(),
        "partial_fit": rbm.set_params(learning_rate=0.01).partial_fit(x).components_,
        "gibbs": rbm.gibbs(x[:1]),
    }


@same_values
def stopper():
    def last_result(stopper, metric="log_xi", time="epoch"):
        for epoch in range(500):
            result = {time: epoch, metric: epoch * np.exp(-epoch / 20)}
            if stopper("trial", result):
                return result | {"stop_all": stopper.stop_all()}
        return "It never stopped."

    options = {"time_attr": "step", "patience": 5, "smoothing": 3, "tolerance": 0.1}
    return [
        last_result(sweeps.XiPeakStopper()),
        last_result(sweeps.XiPeakStopper("mine", **options), "mine", "step"),
        last_result(sweeps.XiPeakStopper(patience=None, max_epochs=90)),
    ]


@same_values
def inspect_and_init():
    printed = command("init", "shapes.csv", *READING, "--out", "started.yaml")
    assert printed == Path("started.yaml").read_text()
    found = printed_json("inspect", "shapes.csv", *READING)
    # The notes are prose, which may be reworded.
    return {
        "inspect": found | {"notes": type(found["notes"]).__name__},
        "init": yaml.safe_load(printed),
    }


@same_types
def ready_sweeps():
    return printed_json("list")


@same_values
def replayed_stopping():
    return printed_json("stopping", "stack", "stop.patience=2", "stop.smoothing=1")


def files_of(folder):
    """The keys, columns and arrays of each file that docs/reference/sweep-folder.md describes."""
    seen = {}
    for path in sorted(Path(folder).rglob("[!.]*.*")):
        name = str(path.relative_to(folder))
        if path.suffix == ".json":
            seen[name] = json.loads(path.read_text())
        elif path.suffix == ".parquet":
            # A type is part of a key here, since only the keys and the JSON types are compared.
            seen[name] = {f"{field.name}: {field.type}": True for field in pq.read_schema(path)}
        elif path.name.startswith("model"):
            with safe_open(path, "np") as file:
                arrays, metadata = file.keys(), file.metadata()
                seen[name] = {f"{key}: {file.get_tensor(key).dtype}": True for key in arrays}
            seen[name] |= {
                key: json.loads(text) if text[0] == "{" else text for key, text in metadata.items()
            }
        else:
            seen[name] = True
    return seen


@same_types
def files_of_a_trained_stack():
    more = ["data.through=finished", "search.assess=true", "trial.replicas=2"]
    command("train", "shapes.csv", *READING, *as_arguments(TINY), *FIXED, *more, "--out", "new")
    return files_of("new")


@same_types
def files_of_a_table_from_python():
    """The one probe that starts Ray. Both cells are rerun, so either may win."""
    config = {
        "data": {"source": inputs(), "one_hot": ["colour"]},
        "trial": {"lambda": [0, 0.1], "k": [3]},
        "search": {"method": "table", "concurrency": 1, "rerun": {"top": 2, "seeds": 1}},
    }
    sweep = sweeps.run(config, TINY, labels=rows()["shape"], out="table", address=None)
    assert set(sweep.best_model.predict(inputs())) <= set(rows()["shape"])
    files = files_of(sweep.path)
    # These depend on the winner. The trained stack has them in any case.
    del files["assessment.json"]["lambda_0"], files["best/model.safetensors"]["training"]
    return {name: seen for name, seen in files.items() if not name.startswith("lambda-0")}


def filled_in(out, *arguments):
    command("train", *arguments, "tracking.uri=none", "--out", out)
    return {
        "config": yaml.safe_load(Path(out, "sweep.yaml").read_text()),
        "settings": sweeps.load(out).best_settings,
    }


@same_values
def config_defaults():
    """Some keys appear only with labels, or with one sampler or one kind of pairs."""
    Path("bare.yaml").write_text("data: {source: bars_and_stripes}")
    Path("labelled.yaml").write_text("data: {source: shapes.csv, label: shape, id: case}")
    short = ["labelled.yaml", "data.drop=colour", "stop.max_epochs=1", "trial.lambda=0.1"]
    return {
        "bare": filled_in("bare", "bare.yaml"),
        "fpcd": filled_in("fpcd", *short, "trial.sampler=fpcd", "resources.kernels=false"),
        "pt": filled_in(
            "pt", *short, "trial.sampler=pt", "trial.pairs=hard", "resources.kernels=false"
        ),
    }


@same_values
def config_keys():
    """Each key of the schema, with the words that it takes."""
    schema = json.loads(command("schema"))

    def resolved(node):
        if "$ref" not in node:
            return node
        return schema["$defs"][node["$ref"].rpartition("/")[2]] | node

    def words(node):
        node = resolved(node)
        own = [*node.get("enum", []), *([node["const"]] if "const" in node else [])]
        nested = [word for option in node.get("anyOf", []) for word in words(option)]
        return [word for word in own + nested if isinstance(word, str)]

    def keys(node, prefix):
        for name, child in resolved(node)["properties"].items():
            if "properties" in resolved(child):
                yield from keys(child, f"{prefix}{name}.")
            else:
                yield prefix + name, dict.fromkeys(words(child), True)

    return dict(keys(schema, ""))


def tracked_runs(store):
    """The names that a stored sweep gets in an empty MLflow store."""
    import mlflow

    command("sync", "finished", "--store", store)
    client = mlflow.MlflowClient(store)
    seen = {}
    for run in client.search_runs([client.get_experiment_by_name("finished").experiment_id]):
        tags = run.data.tags
        seen[f"{tags['kind']} {tags.get('trial_id', '')}".strip()] = {
            "status": run.info.status,
            "params": dict.fromkeys(run.data.params, True),
            "metrics": run.data.metrics,
            "tags": dict.fromkeys(tags, True),
            "artifacts": {each.path: True for each in client.list_artifacts(run.info.run_id)},
        }
    return plain(seen)

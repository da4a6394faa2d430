"""Every private or undocumented name of a dependency that the project relies on.

A dependency may remove such a name in any release, so pyproject.toml holds each one that is listed
here to a single release series. These tests show that a name still exists. Whether it still does
the same is for the other tests to show, so run all of them before widening a range.
"""

import ast
import importlib.util
import pkgutil
import re
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

ROOT = Path(__file__).parents[1]
OUR_PACKAGES = ("rbm_core", "sweeps", "tune_configs")


class Use(NamedTuple):
    dependency: str  # as it is imported
    file: str
    why: str
    names: list[str]
    # Names are imported, unless this gives a file of the dependency in which to search for them.
    # That is for environment variables, attributes of instances and plain text.
    search_in: str | None = None


CONNECTION, TUNER = "sweeps/tune/ray_connection.py", "sweeps/tune/tuner.py"
SCHEDULER, JOBS = "sweeps/tune/scheduler.py", "sweeps/submission/jobs.py"
KERNELS, ESTIMATOR = "rbm_core/backends/kernels", "rbm_core/estimator.py"
START_RAY = "sweeps/cluster/start_ray.py"
RAYLET = "core/src/ray/raylet/raylet"  # a binary

# Ray's environment variables are all listed, documented or not: it ignores an unknown one silently.
USES = [
    Use(
        "ray",
        CONNECTION,
        "Start none of the processes that one machine has no use for",
        [
            "ray._private.node.Node.start_api_server",
            "ray._private.node.Node.start_log_monitor",
            "ray._private.node.Node.start_monitor",
            "ray._private.utils.get_dashboard_dependency_error",
        ],
    ),
    Use(
        "ray",
        CONNECTION,
        "Keep our own handler of SIGTERM",
        ["ray._private.utils.set_sigterm_handler"],
    ),
    Use(
        "ray",
        CONNECTION,
        "Stay on loopback, and upload nothing under uv, though Ray is imported already",
        [
            "ray._private.ray_constants.ENABLE_RAY_CLUSTER",
            "ray._private.ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV",
        ],
    ),
    Use(
        "ray",
        CONNECTION,
        "The same, for the processes that Ray starts",
        ["RAY_ENABLE_UV_RUN_RUNTIME_ENV", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"],
        "_private/ray_constants.py",
    ),
    Use(
        "ray",
        CONNECTION,
        "Send no usage report",
        ["RAY_USAGE_STATS_ENABLED", "RAY_USAGE_STATS_REPORT_URL"],
        "_common/usage/usage_lib.py",
    ),
    Use(
        "ray",
        CONNECTION,
        "Have workers ready early, with their libraries loaded, and at normal priority",
        [
            "RAY_enable_worker_prestart",
            "RAY_num_workers_soft_limit",
            "RAY_preload_python_modules",
            "RAY_prestart_worker_first_driver",
            "RAY_worker_niceness",
        ],
        RAYLET,
    ),
    Use(
        "ray",
        CONNECTION,
        "Choose the agents' ports, for which `ray.init` has no options",
        [
            "--metrics-agent-port",
            "--metrics_export_port",
            "--runtime-env-agent-port",
            "--runtime_env_agent_port",
        ],
        "_private/services.py",
    ),
    Use(
        "ray",
        CONNECTION,
        "The same, for the port that Ray never passes to the raylet",
        ["dashboard_agent_listen_port"],
        RAYLET,
    ),
    Use(
        "ray",
        START_RAY,
        "Change the raylet's command line",
        ["ray._private.services.start_ray_process"],
    ),
    Use(
        "ray",
        START_RAY,
        "Find the agent's HTTP port in that command line",
        ["--listen-port"],
        "_private/services.py",
    ),
    Use(
        "ray",
        START_RAY,
        "Have the raylet bear with slow agents, and run trials at normal priority",
        ["RAY_agent_register_timeout_ms", "RAY_worker_niceness", "dashboard_agent_listen_port"],
        RAYLET,
    ),
    Use(
        "ray",
        START_RAY,
        "Give the dashboard time to start",
        ["RAY_DASHBOARD_STARTUP_TIMEOUT_S"],
        "_private/ray_constants.py",
    ),
    Use(
        "ray",
        START_RAY,
        "Give each part of the dashboard time to start",
        ["RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT"],
        "dashboard/consts.py",
    ),
    Use(
        "ray",
        START_RAY,
        "Run `ray start` in this process",
        ["ray.scripts.scripts.main"],
        "scripts/scripts.py",
    ),
    Use(
        "ray",
        TUNER,
        "Run trials on the workers that are ready",
        [
            "ray.tune.execution.class_cache.DEFAULT_ENV_VARS",
            "ray.tune.execution.class_cache.ENV_VARS_TO_PROPAGATE",
        ],
    ),
    Use(
        "ray",
        TUNER,
        "Learn why a trial failed, which Tune doesn't tell a callback",
        ["ray.tune.experiment.Trial.error_file", "ray.tune.experiment.Trial.pickled_error_file"],
    ),
    Use(
        "ray",
        TUNER,
        "Print no banner, and leave Ctrl-C to us",
        ["RAY_AIR_NEW_OUTPUT", "TUNE_DISABLE_SIGINT_HANDLER"],
        "tune/tune.py",
    ),
    Use(
        "ray",
        TUNER,
        "Leave it to us when trials start and end, and take no snapshots",
        [
            "TUNE_FORCE_TRIAL_CLEANUP_S",
            "TUNE_GLOBAL_CHECKPOINT_S",
            "TUNE_MAX_PENDING_TRIALS_PG",
            "TUNE_RESULT_BUFFER_LENGTH",
        ],
        "tune/execution/tune_controller.py",
    ),
    Use(
        "ray",
        TUNER,
        "Don't warn of snapshots",
        ["TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S"],
        "tune/execution/experiment_state.py",
    ),
    Use(
        "ray",
        TUNER,
        "Write no logs beside the sweep folder's",
        ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"],
        "tune/utils/callback.py",
    ),
    Use(
        "ray",
        SCHEDULER,
        "Reach the actors that an interrupted Tuner keeps",
        [
            "ray.tune.execution.tune_controller.TrialRunnerWrapper._tune_controller",
            "ray.tune.execution.tune_controller.TuneController._actor_manager",
        ],
        "tune/execution/tune_controller.py",
    ),
    Use(
        "ray",
        SCHEDULER,
        "End those actors",
        ["ray.air.execution._internal.actor_manager.RayActorManager.cleanup"],
    ),
    Use(
        "ray",
        "sweeps/cluster/autoscaling.py",
        "Read which nodes the autoscaler can add, from the file that `ray up` leaves on the head",
        ["ray_bootstrap_config.yaml"],
        "autoscaler/_private/commands.py",
    ),
    Use(
        "ray",
        JOBS,
        "Give requests a timeout",
        ["ray.job_submission.JobSubmissionClient._do_request"],
    ),
    Use(
        "ray",
        JOBS,
        "Silence the loggers that are named after these modules",
        ["ray._private.runtime_env.packaging", "ray.dashboard.modules.dashboard_sdk"],
    ),
    Use(
        "ray",
        JOBS,
        "Keep these from overruling the address that the user gave",
        ["RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"],
        "_private/ray_constants.py",
    ),
    Use(
        "ray",
        JOBS,
        "Give a stopped sweep time to close, and drop Ray's own line from a job's output",
        ["RAY_JOB_STOP_WAIT_TIME_S", "Running entrypoint for job"],
        "dashboard/modules/job/job_supervisor.py",
    ),
    Use(
        "ray",
        "sweeps/submission/entry.py",
        "Keep workers from fetching the job's upload",
        ["RAY_JOB_CONFIG_JSON_ENV_VAR"],
        "_private/runtime_env/constants.py",
    ),
    Use(
        "ray",
        "sweeps/submission/launcher.py",
        "Run `ray submit` in this Python, whatever the PATH",
        ["ray.scripts.scripts"],
        "scripts/scripts.py",  # importing it would load Ray Serve
    ),
    Use(
        "ray",
        "sweeps/submission/launcher.py",
        "Send no usage report",
        ["RAY_USAGE_STATS_ENABLED"],
        "_common/usage/usage_lib.py",
    ),
    Use(
        "ray",
        "tune_configs/clusters/ssh.yaml",
        "The newer autoscaler starts no workers on a fixed list of machines",
        ["RAY_enable_autoscaler_v2"],
        RAYLET,
    ),
    Use(
        "ray",
        "tests/cluster/node_provider.py",
        "Test the autoscaler with nodes that are processes, each with ports of its own",
        ["FakeMultiNodeProvider", "RayParams", "_create_node_with_resources_and_labels"],
        "autoscaler/_private/fake_multi_node/node_provider.py",
    ),
    Use(
        "numba",
        f"{KERNELS}/compilation.py",
        "Compile once for all constants, and in one process at a time",
        [
            "numba.core.compiler_lock.global_compiler_lock",
            "numba.core.registry.CPUDispatcher.compile",
            "numba.core.registry.CPUDispatcher.enable_caching",
            "numba.core.registry.CPUDispatcher.get_call_template",
            "numba.core.types.unliteral",
        ],
    ),
    Use(
        "numba",
        f"{KERNELS}/compilation.py",
        "Load numba's own code before taking the lock",
        ["numba.core.registry.CPUDispatcher.targetctx"],
        "core/dispatcher.py",
    ),
    Use(
        "numba",
        f"{KERNELS}/compilation.py",
        "Leave out reference counts and wrappers that a routine doesn't need",
        [
            "numba.core.options.DefaultOptions._nrt",
            "numba.core.options.DefaultOptions.no_cfunc_wrapper",
            "numba.core.options.DefaultOptions.no_cpython_wrapper",
        ],
    ),
    Use(
        "numba",
        f"{KERNELS}/compilation.py",
        "Find the compiled code for some arguments quickly",
        ["numba._dispatcher.compute_fingerprint"],
    ),
    Use(
        "numba",
        f"{KERNELS}/compilation.py",
        "Fit the vectors to the processor",
        ["numba.core.codegen.get_host_cpu_features"],
    ),
    Use(
        "numba",
        f"{KERNELS}/arrays.py",
        "Make views of arrays with no call into numba's runtime",
        [
            "numba.core.base.BaseContext.make_array",
            "numba.core.cgutils._StructProxy._getvalue",
            "numba.core.imputils.impl_ret_borrowed",
            "numba.np.arrayobj.populate_array",
        ],
    ),
    Use(
        "numba",
        f"{KERNELS}/lanes.py",
        "Write LLVM code for vectors",
        [
            "numba.core.base.BaseContext.get_value_type",
            "numba.core.base.BaseContext.make_array",
            "numba.core.base.BaseContext.make_tuple",
            "numba.core.cgutils.int32_t",
            "numba.core.cgutils.intp_t",
            "numba.core.cgutils.is_null",
        ],
    ),
    Use(
        "numba",
        f"{KERNELS}/team.py",
        "Write LLVM code for an atomic addition",
        ["numba.core.base.BaseContext.make_array", "numba.core.cgutils.gep"],
    ),
    Use(
        "torch",
        "rbm_core/backends/cuda_graph.py",
        "Give each CUDA graph its own cuBLAS workspace",
        ["torch._C._cuda_clearCublasWorkspaces"],
        "_C/__init__.pyi",  # a build without CUDA has only the declaration
    ),
    Use(
        "sklearn",
        ESTIMATOR,
        "Check arguments as scikit-learn's own estimators do",
        [
            "sklearn.neural_network.BernoulliRBM._parameter_constraints",
            "sklearn.neural_network.BernoulliRBM._validate_params",
            "sklearn.utils._param_validation.Interval",
            "sklearn.utils._param_validation.StrOptions",
        ],
    ),
    Use(
        "sklearn",
        ESTIMATOR,
        "`get_feature_names_out` reads it",
        ["sklearn.neural_network.BernoulliRBM._n_features_out"],
        "base.py",
    ),
    Use(
        "mlflow",
        "sweeps/tracking/new_database.py",
        "Set up a new store under a temporary name",
        ["mlflow.store.tracking.sqlalchemy_store.SqlAlchemyStore"],
    ),
    Use(
        "mlflow",
        "sweeps/tracking/new_database.py",
        "Close that store before it is moved",
        ["mlflow.store.tracking.sqlalchemy_store.SqlAlchemyStore.engine"],
        "store/tracking/sqlalchemy_store.py",
    ),
    Use(
        "ray",
        "sweeps/tune/early_ends.py",
        "Ask a running trial to score its weights and end, which no scheduler's decision can do",
        ["temporary_state", "ray_actor"],
        "tune/experiment/trial.py",
    ),
    Use(
        "numba",
        "rbm_core/backends/compile_time.py",
        "Time the compiler",
        ["numba.core.event.install_timer"],
    ),
    Use(
        "numba",
        "rbm_core/backends/compile_time.py",
        "Find a kernel's cache",
        ["cache_path"],
        "core/dispatcher.py",
    ),
    Use(
        "plotly",
        "sweeps/report/page.py",
        "Read plotly.min.js from the folder where the package keeps it",
        ["package_data"],
        "offline/offline.py",
    ),
]

# Packages that are private although no underscore says so.
INTERNAL = (
    "mlflow.store.",
    "numba.core.",
    "numba.np.",
    "ray.air.",
    "ray.dashboard.",
    "ray.scripts.",
    "ray.tune.execution.",
)
NAMED_TUPLE_API = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}
BY_NAME = ("getattr", "hasattr", "setattr", "replaced")

each_name = pytest.mark.parametrize(
    ("use", "name"), [pytest.param(use, name, id=name) for use in USES for name in use.names]
)


def holds(path, use, name):
    """Whether a file has the name as a word. Of a dotted name, the last part is enough."""
    word = name.rpartition(".")[2] if name.startswith(f"{use.dependency}.") else name
    content = path.read_bytes()
    return any(
        not re.match(rb"\w", content[found.start() - 1 : found.start()])
        for found in re.finditer(re.escape(word.encode()) + rb"\b", content)
    )


@each_name
def test_the_dependency_still_has_it(use, name):
    if use.search_in:
        folder = Path(importlib.util.find_spec(use.dependency).origin).parent
        assert holds(folder / use.search_in, use, name)
    else:
        pkgutil.resolve_name(name)


def test_each_name_is_still_used():
    listed = [(use, name) for use in USES for name in use.names]
    assert not [(use.file, name) for use, name in listed if not holds(ROOT / use.file, use, name)]


def test_no_use_is_missing_from_the_list():
    missing = []
    for path in (path for package in OUR_PACKAGES for path in (ROOT / package).rglob("*.py")):
        file = path.relative_to(ROOT).as_posix()
        listed = [f".{name}." for use in USES if use.file == file for name in use.names]
        for found in private_names_in(path.read_text("utf-8")):
            if not any(f".{found}." in name for name in listed):
                missing.append((file, found))
    assert not missing


@pytest.mark.parametrize(
    ("source", "found"),
    [
        ("from ray._private import x as y; y.z", {"ray._private.x", "ray._private.x.z"}),
        ("from numba.core.types import unliteral", {"numba.core.types.unliteral"}),
        ("import torch; torch._C", {"torch._C", "_C"}),
        ("study._storage; getattr(study, '_id'); {'_nrt': 1}", {"_storage", "_id", "_nrt"}),
        ("f('RAY_x', 'ray._private.x', 'a._b is text')", {"RAY_x", "ray._private.x"}),
        ("import ray; replaced(ray, 'init', None)", {"ray.init"}),
        ("import ray\nN = ('a', 'b')\nfor n in N: replaced(ray, n, None)", {"ray.a", "ray.b"}),
        ("from x import B\nclass A(B):\n def _hook(self): self._call()", {"_hook", "_call"}),
        ("from x import B\nclass A(B):\n def _both(self): super()._both()", {"_both"}),
        ("from x import B\nclass A(B):\n def f(self, a): self._own = a._own + self._own", set()),
        ("from sweeps._x import y; import os; row._asdict(); y.__name__", set()),
    ],
)
def test_the_scan_finds_each_kind_of_use(source, found):
    assert private_names_in(source) == found


def private_names_in(source):
    """The private names of dependencies in a module, as far as its syntax shows them."""
    nodes = list(ast.walk(ast.parse(source)))
    imports = foreign_imports(nodes)
    reached = {*imports.values(), *(dotted_name(node, imports) for node in nodes)} - {None}
    return (
        set(filter(is_internal, reached))
        | foreign_attributes(nodes)
        | inherited_attributes(nodes, imports)
        | names_in_strings(nodes, imports)
    )


def is_private(name):
    return re.fullmatch(r"_[A-Za-z]\w*", name) is not None and name not in NAMED_TUPLE_API


def is_internal(dotted):
    return dotted.startswith(INTERNAL) or any(map(is_private, dotted.split(".")[1:]))


def foreign_imports(nodes):
    """The dotted names that are imported from dependencies, by their names in the module."""
    imports = {}
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                imports[alias.asname or alias.name] = prefix + alias.name
                if not prefix and not alias.asname:  # `import a.b` binds `a`
                    package = alias.name.partition(".")[0]
                    imports[package] = package
    not_foreign = {*sys.stdlib_module_names, *OUR_PACKAGES}
    return {
        name: dotted
        for name, dotted in imports.items()
        if dotted.partition(".")[0] not in not_foreign
    }


def dotted_name(node, imports):
    """The full name of an expression such as `a.b.c`, if `a` is imported from a dependency."""
    if isinstance(node, ast.Name):
        return imports.get(node.id)
    if isinstance(node, ast.Attribute) and (parent := dotted_name(node.value, imports)):
        return f"{parent}.{node.attr}"
    return None


def is_on_self(node):
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("self", "cls")


def defined_names(nodes):
    methods = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    stored = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    fields = {node.id for node in stored if isinstance(node, ast.Name)}
    return methods | fields | {node.attr for node in stored if is_on_self(node)}


def foreign_attributes(nodes):
    """The underscore attributes of other objects than `self`, unless this module defines them."""
    own = defined_names(nodes)
    return {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and is_private(node.attr) and not is_on_self(node)
        if node.attr not in own or ast.unparse(node.value) == "super()"
    }


def inherited_attributes(nodes, imports):
    """What a subclass of a dependency's class uses and doesn't define, or the other way round."""
    read = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load)
    }
    found = set()
    for node in nodes:
        if isinstance(node, ast.ClassDef) and any(dotted_name(b, imports) for b in node.bases):
            inside = list(ast.walk(node))
            defined = defined_names(inside)
            # A decorator, such as pydantic's for validators, makes a method known by itself.
            decorated = {each.name for each in inside if getattr(each, "decorator_list", None)}
            found |= {each.attr for each in inside if is_on_self(each)} - defined
            found |= defined - read - decorated
    return set(filter(is_private, found))


def names_in_strings(nodes, imports):
    """Ray's environment variables, modules, options, and attributes that are reached by name."""
    found = set()
    for node in nodes:
        if isinstance(node, ast.Dict):
            found |= {key for key in strings_in(node.keys) if is_private(key)}
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in BY_NAME:
            target = dotted_name(node.args[0], imports)
            for name in possible_strings(node.args[1], nodes):
                if target and node.func.id in ("setattr", "replaced"):  # no patch is supported
                    found.add(f"{target}.{name}")
                elif is_private(name):
                    found.add(name)
    for text in strings_in(nodes):
        is_dotted = re.fullmatch(r"\w+(\.\w+)+", text)
        if re.fullmatch(r"(RAY|TUNE)_\w+", text) or (is_dotted and is_internal(text)):
            found.add(text)
    return found


def strings_in(nodes):
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def possible_strings(expression, nodes):
    """A literal's text, or the texts that a variable gets from assignments and loops."""
    if not isinstance(expression, ast.Name):
        return strings_in(getattr(expression, "elts", [expression]))
    found = []
    for node in nodes:
        if isinstance(node, ast.For) and ast.unparse(node.target) == expression.id:
            found += possible_strings(node.iter, nodes)
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == expression.id:
            found += strings_in(getattr(node.value, "elts", [node.value]))
    return found

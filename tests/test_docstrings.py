"""Each public name has a docstring that describes its arguments, with an example that runs."""

import contextlib
import doctest
import functools
import inspect
import re

import pytest

import rbm_core
import sweeps

PUBLIC = {
    name: getattr(package, name) for package in (sweeps, rbm_core) for name in package.__all__
}
# The public methods and properties that our classes define themselves.
MEMBERS = {
    f"{name}.{attribute}": member
    for name, public in PUBLIC.items()
    if inspect.isclass(public)
    for attribute, member in vars(public).items()
    if not attribute.startswith("_")
    and (inspect.isfunction(member) or isinstance(member, property | functools.cached_property))
}


def is_inherited_interface(name):
    """Whether a library's base class defines and documents this method, as with `RBM.fit`."""
    owner, _, attribute = name.partition(".")
    return any(hasattr(base, attribute) for base in PUBLIC[owner].__bases__)


CALLABLES = PUBLIC | {
    name: member
    for name, member in MEMBERS.items()
    if inspect.isfunction(member) and not is_inherited_interface(name)
}
WITH_EXAMPLES = {
    name: public for name, public in (PUBLIC | MEMBERS).items() if ">>>" in (public.__doc__ or "")
}


def run_example(name):
    """It starts with no names defined, as when it is pasted into a new interpreter."""
    example = doctest.DocTestParser().get_doctest(WITH_EXAMPLES[name].__doc__, {}, name, None, 0)
    report = []
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    failed, attempted = runner.run(example, out=report.append)
    assert attempted
    assert not failed, "".join(report)


@pytest.fixture(scope="module")
def after_the_example_of_run(tmp_path_factory):
    """A working folder with runs/example in it, which the other examples open."""
    with contextlib.chdir(tmp_path_factory.mktemp("examples")):
        run_example("run")
        yield


@pytest.mark.parametrize("name", [name for name in WITH_EXAMPLES if name != "run"])
def test_the_example_runs(name, after_the_example_of_run):
    run_example(name)


@pytest.mark.parametrize("name", CALLABLES)
def test_a_callable_describes_each_argument_and_has_an_example(name):
    public = CALLABLES[name]
    function = public.__init__ if inspect.isclass(public) else public
    takes_its_own = inspect.isfunction(function)  # an exception's constructor is Python's
    arguments = set(inspect.signature(function).parameters) - {"self"} if takes_its_own else set()
    section = inspect.cleandoc(public.__doc__).partition("\nArgs:\n")[2].partition("\n\n")[0]
    assert set(re.findall(r"^    (\w+): \S", section, re.MULTILINE)) == arguments
    assert name in WITH_EXAMPLES


@pytest.mark.parametrize(
    "name", [name for name, member in MEMBERS.items() if not inspect.isfunction(member)]
)
def test_a_property_is_described_and_is_used_in_an_example(name):
    owner, _, attribute = name.partition(".")
    assert MEMBERS[name].__doc__
    examples = doctest.DocTestParser().get_examples(PUBLIC[owner].__doc__)
    is_used = any(re.search(rf"\.{attribute}\b", example.source) for example in examples)
    assert is_used or name in WITH_EXAMPLES

"""pyproject.toml's version ranges follow the rule that it states, given constraints.txt."""

import ast
import tomllib

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.test_private_names import OUR_PACKAGES, ROOT, USES, foreign_imports

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
TESTED = {
    canonicalize_name(name): Version(version)
    for line in (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    if not line.startswith("#")
    for name, version in [line.split("==")]
}
DISTRIBUTIONS = {"faiss": "faiss-cpu", "PIL": "pillow", "sklearn": "scikit-learn", "yaml": "pyyaml"}
HELD_TO_A_MAJOR_VERSION = {"optuna", "pydantic"}


def distribution_of(package):
    return canonicalize_name(DISTRIBUTIONS.get(package, package))


def ranges(*lists):
    """By name. An entry that only adds an extra to an earlier one has no range of its own."""
    found = {}
    for requirement in (Requirement(line) for lines in lists for line in lines):
        name = canonicalize_name(requirement.name)
        if name != PROJECT["name"]:
            found[name] = found.get(name, SpecifierSet()) & requirement.specifier
    return found


def imported_by(*folders):
    packages = set()
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        imports = foreign_imports(ast.walk(ast.parse(path.read_bytes())))
        names = {dotted.partition(".")[0] for dotted in imports.values()}
        packages |= {name for name in names if not path.with_name(f"{name}.py").exists()}
    return set(map(distribution_of, packages - {"benchmarks", "tests"}))


def test_each_range_follows_from_the_tested_version():
    with_private_names = {distribution_of(use.dependency) for use in USES}
    declared = ranges(PROJECT["dependencies"], EXTRAS["cluster"], EXTRAS["dev"])
    expected = {}
    for name in declared:
        major, minor = TESTED[name].major, TESTED[name].minor
        expected[name] = SpecifierSet(f">={major}.{minor}")
        if name in with_private_names:
            expected[name] &= f"<{major}.{minor + 1}"
        elif name in HELD_TO_A_MAJOR_VERSION:
            expected[name] &= f"<{major + 1}"
    assert declared == expected


def test_the_benchmarks_peers_are_pinned_to_the_versions_that_were_measured():
    declared = ranges(EXTRAS["bench"])
    assert declared == {name: SpecifierSet(f"=={TESTED[name]}") for name in declared}


def test_each_imported_package_is_declared():
    assert not imported_by(*OUR_PACKAGES) - ranges(PROJECT["dependencies"]).keys()
    everything = ranges(PROJECT["dependencies"], *EXTRAS.values())
    assert not imported_by("tests", "benchmarks") - everything.keys()

"""Every public method has a docstring. Ruff checks the rest, but cannot tell that an override inherits one."""

import griffe
import pytest

from advbench.core.dependence import OWN_PACKAGES


def classes_in(scope):
    for member in scope.members.values():
        if not member.is_alias and (member.is_module or (member.is_class and not member.name.startswith("_"))):
            yield from [member] if member.is_class else []
            yield from classes_in(member)


def protocols_beside(cls):
    return [other for other in classes_in(cls.module) if "Protocol" in map(str, other.bases)]


@pytest.mark.slow
def test_a_public_method_has_a_docstring_or_implements_one_that_has():
    loader = griffe.GriffeLoader(allow_inspection=False)
    packages = [loader.load(name) for name in OWN_PACKAGES]
    methods = {
        method.path: any(
            kind.members[name].docstring for kind in (cls, *cls.mro(), *protocols_beside(cls)) if name in kind.members
        )
        for package in packages
        for cls in classes_in(package)
        for name, method in cls.members.items()
        if not method.is_alias and method.is_function and not name.startswith("_")
    }
    assert "advbench_defenses.ddm.DDM.objective" in methods
    assert [path for path, is_documented in methods.items() if not is_documented] == []

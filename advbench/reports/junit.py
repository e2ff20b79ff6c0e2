"""A gate's verdict as JUnit XML, which CI services show as test results."""

from collections.abc import Sequence
from xml.etree import ElementTree

from advbench.core.errors import InputError
from advbench.messages.escaping import printable
from advbench.results.gate import Check


def junit(checks: Sequence[Check]) -> str:
    """Return a document with a test case for each of `checks`."""
    if not checks:
        raise InputError(
            "These results have no verdict, since their last run had no gate or did not end. "
            "Run it with --fail-under, --max-fpr or --no-worse."
        )
    counts = {"tests": str(len(checks)), "failures": str(sum(bool(check.failures) for check in checks)), "errors": "0"}
    root = ElementTree.Element("testsuites", counts)
    suite = ElementTree.SubElement(root, "testsuite", counts, name="advbench")
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname="advbench.gate", name=printable(check.name))
        if reasons := [printable(reason) for reason in check.failures]:
            ElementTree.SubElement(case, "failure", message=reasons[0]).text = "\n".join(reasons)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"

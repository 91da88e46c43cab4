"""scikit-learn's own Naive Bayes tests, run where they are installed, against pusu's classes."""

import subprocess
import sys
from xml.etree import ElementTree

RUN = """
import sys, pytest, sklearn.naive_bayes, pusu.sklearn
for name in sklearn.naive_bayes.__all__:
    setattr(sklearn.naive_bayes, name, getattr(pusu.sklearn, name))
pytest.main(["--pyargs", "sklearn.tests.test_naive_bayes", "-pno:cacheprovider", "--junitxml", sys.argv[1]])
"""

# Each is listed in docs/scikit-learn.md.
DIFFERENCES = {
    # It calls a private method.
    "test_gnb_check_update_with_no_data": "_update_mean_variance",
    # It passes the iris measurements as category codes.
    "test_discretenb_provide_prior_with_partial_fit[CategoricalNB]": "whole numbers",
    # They expect a fit that failed to have changed `classes_`.
    **{
        f"test_discretenb_provide_prior[{name}NB]": "DID NOT RAISE"
        for name in ("Bernoulli", "Categorical", "Complement", "Multinomial")
    },
}


def test_only_the_listed_differences_fail(tmp_path):
    report = tmp_path / "report.xml"
    subprocess.run([sys.executable, "-c", RUN, report], cwd=tmp_path, check=True)
    cases = list(ElementTree.parse(report).iter("testcase"))
    failures = {
        case.get("name"): fault.get("message")
        for case in cases
        for fault in case
        if fault.tag in ("failure", "error")
    }
    assert sum(len(case) == 0 for case in cases) > 60
    assert failures.keys() == DIFFERENCES.keys()
    assert all(cause in failures[name] for name, cause in DIFFERENCES.items())

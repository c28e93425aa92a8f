import pytest

from failrate.api.summarising import summary_of
from failrate.errors import BadInput
from support.outcomes import source_from

OUTCOMES = {"a": "PPPP", "b": "PPFF", "c": "FFFP", "d": "IIII"}
CASES = {
    "a": {"tags": ["money", "easy"], "metadata": {"split": "dev", "user": {"tier": 1}}},
    "b": {"tags": ["money"], "metadata": {"split": "release", "user": {"tier": 0}}},
    "c": {"metadata": {"split": "release"}},
}


def rates(key, **options):
    rows = summary_of([source_from(OUTCOMES, cases=CASES)], **options)["slices"][key]
    return {row["value"]: row["failure_rate"] for row in rows}


@pytest.mark.parametrize("by", [(), "tag", ["tags"]])
def test_a_case_is_in_the_slice_of_each_of_its_tags(by):
    assert rates("tag", by=by) == {"money": 0.25, "easy": 0, None: 0.75}


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("split", {"dev": 0, "release": 5 / 8, None: None}),
        ("metadata.split", {"dev": 0, "release": 5 / 8, None: None}),
        ("user.tier", {"1": 0, "0": 0.5, None: 0.75}),
        ("easy", {"easy": 0, None: 5 / 8}),
    ],
)
def test_slices_by_a_metadata_key_or_one_tag(key, expected):
    assert rates(key, by=[key]) == expected


def test_an_unknown_key_is_refused_with_a_suggestion():
    with pytest.raises(BadInput, match="Did you mean `split`"):
        rates("spilt", by=["spilt"])


def test_the_specs_slices_apply_and_an_unknown_one_only_warns():
    manifest = {"spec": {"release": {"slices": ["split", "region"]}}}
    summary = summary_of([source_from(OUTCOMES, cases=CASES, manifest=manifest)])
    assert list(summary["slices"]) == ["split"]
    assert "`region`" in summary["warnings"][-1]["message"]


def weighted(**weights):
    cases = {name: {"weight": weight} for name, weight in weights.items()}
    return summary_of([source_from(OUTCOMES, cases=cases)])["weighted"]


def test_a_case_without_a_weight_weighs_one_and_an_unmeasured_one_is_declared():
    mix = weighted(a=6, b=3, d=10)
    assert mix["estimate"] == pytest.approx((6 + 1.5 + 0.25) / 10)
    assert mix["failure_rate"] == pytest.approx(0.225)
    assert mix["unmeasured_share"] == pytest.approx(0.5)
    assert mix["effective_cases"] == pytest.approx(100 / 46)


def test_a_weight_of_zero_leaves_a_case_out():
    assert weighted(a=0, b=2, c=0, d=0)["estimate"] == 0.5
    assert weighted(a=0, b=0, c=0, d=0)["estimate"] is None


def test_without_weights_there_is_no_weighted_estimate():
    assert weighted() is None

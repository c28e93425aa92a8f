import pickle
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.errors import BadInput
from failrate.experiment.case import Case
from failrate.experiment.templates import Template

NAMES = {"case": Case("c", {"items": [1, {"a": None}], "name": "Ada"}, 7), "n": 2}


@pytest.mark.parametrize(
    ("source", "filled"),
    [
        ("{{ case.expected }}", 7),
        ("{{case.input.items}}", [1, {"a": None}]),
        ("{{ case.input.items[1] }}!", '{"a":null}!'),
        ("{{ n }}{{ n }}", "22"),
        ("{{ case.expected + n }}", 9),
        ("{{ n + 1 }} and {{ n > 1 }}\n", "3 and true\n"),
        ("{{ case.input.items | length }}", 2),
        ("{{ case.input.name | upper }} {#1}", "ADA {#1}"),
        ("{{ case.input.age | default(30) }}", 30),
        ("{% raw %}{{ n }}{% endraw %}", "{{ n }}"),
        ('{"a": {"b": {{ n }}}}', '{"a": {"b": 2}}'),
        ({"k{{ n }}": ["{{ n }}", True]}, {"k2": [2, True]}),
    ],
)
def test_filling(source, filled):
    assert pickle.loads(pickle.dumps(Template(source))).render(**NAMES) == filled


@given(st.text(st.sampled_from("{}% 7*n'"), max_size=12) | st.just("{{ 7*7 }}"))
def test_what_is_filled_in_is_never_expanded(text):
    assert Template("<{{ x }}>").render(x=text) == f"<{text}>"
    assert Template("<{{ x | string }}>").render(x=text) == f"<{text}>"


@pytest.mark.parametrize(
    "source",
    [
        "{{ case.expectd }}",
        "{{ case.input.items[5] }}",
        "{{ nobody | upper }}",
        "{{ [nobody] }}",
        "a {{ nobody or case.nothing }}",
        "{{ case.__class__ }}",
        "{{ ''.__class__.__mro__ }}",
        "{{ case.input.items.append(1) }}",
        "{{ 9 ** (9 ** 9) }}",
        "{{ 'a' * 10000000000 }}",
        "{% include 'x' %}",
        "{{ unclosed",
    ],
)
def test_what_is_undefined_or_unsafe_is_refused(source):
    with pytest.raises(BadInput):
        Template(source).render(**NAMES)


def test_a_misspelt_key_gets_a_suggestion():
    with pytest.raises(BadInput, match="Did you mean `expected`"):
        Template("{{ case.expectd }}").render(**NAMES)


def test_a_constant_is_a_fresh_copy_each_time():
    template = Template({"a": ["{x}"]})
    template.render()["a"].append(1)
    assert template.constant
    assert template.render() == {"a": ["{x}"]}


def test_a_plain_check_imports_nothing_heavy():
    code = (
        "import sys, pathlib\n"
        "from failrate.spec.checks import build_checks, Where\n"
        "build_checks([{'equals': '{{ case.expected }}'}], Where(pathlib.Path()))\n"
        "print({'jinja2', 'jmespath', 'jsonschema', 'regex', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

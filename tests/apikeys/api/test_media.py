import json

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from apikeys.api.media import MAX_VALUES, parse_body
from tenants.errors import TooLarge

TEXT = st.text('",[]{}\\:ü', max_size=6)
JSON = st.recursive(TEXT | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=8)


def values_in(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return sum(1 + values_in(item) for item in inner)


@hypothesis_settings(max_examples=15)
@given(JSON)
def test_the_limit_counts_values_and_not_the_punctuation_in_text(value):
    body = {"value": value, "filling": []}
    body["filling"] = [0] * (MAX_VALUES - values_in(body))
    assert parse_body(json.dumps(body).encode(), 0) == body

    with pytest.raises(TooLarge, match="250,000 JSON values"):
        parse_body(json.dumps(body | {"one more": 0}).encode(), 0)

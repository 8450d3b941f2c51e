import re

import pytest
from django.core.exceptions import ValidationError
from hypothesis import given
from hypothesis import strategies as st

from intents.engine.policy import NAME
from intents.models import Operation
from intents.tool_names import tool_name


@pytest.mark.parametrize(
    ("name", "offered"),
    [
        ("refund", "refund"),
        ("n" * 64, "n" * 64),
        ("shop.refund", "shop_refund_7a08da66"),
        (
            "tracker_" + "very_" * 12 + "long_list_of_comments",
            "tracker_very_ver_ry_long_list_of_comments_af1e22cc",
        ),
    ],
)
def test_the_offered_name_never_changes(name, offered):
    assert tool_name(name) == offered


@given(st.sets(st.from_regex(NAME, fullmatch=True), max_size=3))
def test_offered_names_are_valid_and_tell_similar_names_apart(names):
    names |= {similar for name in names for similar in (name.replace(".", "_"), name[:64], f"{name}.")}
    offered = set(map(tool_name, names))
    assert len(offered) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in offered)


@pytest.mark.parametrize("order", [1, -1])
def test_two_operations_cannot_share_an_offered_name(database, order):
    first, second = ["shop.refund", tool_name("shop.refund")][::order]
    Operation.objects.create(name=first).full_clean()
    with pytest.raises(ValidationError, match=f"both this operation and {first}"):
        Operation(name=second).full_clean()

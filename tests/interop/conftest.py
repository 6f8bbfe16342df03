"""Holds each test to the names that it claims to cover."""

import pytest

from tests.interop.remote import wick


def pytest_configure(config):
    config.addinivalue_line("markers", "covers(names): the functions and classes that a test compares with PyTorch")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    claimed = {name for mark in item.iter_markers("covers") for name in mark.args}
    wick.used.clear()
    result = yield
    if claimed:
        unused = [name for number, name in enumerate(wick.overloads()) if name in claimed and number not in wick.used]
        assert not unused, f"an overload of these never gave a result: {unused}"
    return result

"""Gives pytest the option `--softlane`, and the setting `softlane`."""

import pytest

from . import select

HELP = "make Softlane the only Vulkan driver"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--softlane", action="store_true", help=HELP)
    parser.addini("softlane", HELP, type="bool", default=False)


# This comes before any conftest.py, which may start Vulkan as it is imported.
@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.softlane or early_config.getini("softlane"):
        try:
            select()
        except RuntimeError as error:
            raise pytest.UsageError(str(error)) from error

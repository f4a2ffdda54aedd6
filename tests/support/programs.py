"""Programs that `make test` does not install."""

import shutil

import pytest


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")

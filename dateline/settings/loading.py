"""Reading the settings, and naming those that are wrong."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from pydantic import (
    BaseModel,
    ValidationError,
)
from pydantic_settings import (
    SettingsError,
)

from dateline.errors import UsageError
from dateline.settings.schema import Settings
from dateline.settings.sections import Placement

# Kubernetes sets such variables in every pod, for a service whose name begins with "dateline".
_SERVICE_LINK = re.compile(r"_SERVICE_(HOST|PORT)|_PORT_\d+_|_PORT=tcp:")


def read_settings(schema: type[Settings], given: dict[str, Any]) -> Settings:
    for variable, value in os.environ.items():
        name = variable.lower().removeprefix("dateline_").partition("__")[0]
        ours = variable.startswith("DATELINE_") and not _SERVICE_LINK.search(f"{variable}={value}")
        if ours and value and name not in schema.model_fields:
            raise UsageError(f"bad setting. {variable}: {_unknown(name, schema)}")
    with explained("bad setting", schema):
        return schema(**given)


def _unknown(name: object, section: Any) -> str:
    close = get_close_matches(str(name), section.model_fields, 1)
    return "there is no such setting" + (f". Is it {close[0]}?" if close else "")


@contextmanager
def explained(what: str, root: type[BaseModel]) -> Iterator[None]:
    """Name each bad setting. Pydantic's own text would quote the values, secrets among them."""
    try:
        yield
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            path, text = problem["loc"], problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "extra_forbidden":
                section = root.model_fields[str(path[0])].annotation if path[1:] else root
                section = Placement if path[0] == "placements" else section
                text = _unknown(path[-1], section)
            problems.append(f"{'.'.join(map(str, path)) or 'settings'}: {text}")
        raise UsageError(f"{what}. " + "; ".join(problems)) from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"dateline.toml is not TOML in UTF-8: {error}") from None
    except SettingsError as error:
        raise UsageError(f"bad setting: {error}") from None

"""One spelling for the many that a name has."""

import re

from anyascii import anyascii

_NOT_A_LETTER = re.compile(r"[^a-z0-9]+")
_DIGRAPH = re.compile(r"(?<=[aou])e|(?<=a)a")


def fold(name: str) -> str:
    """Kløfta, Klofta and kloefta are all "klofta"; Snåsa and snaasa are "snasa"."""
    return _DIGRAPH.sub("", _NOT_A_LETTER.sub(" ", anyascii(name).lower())).strip()

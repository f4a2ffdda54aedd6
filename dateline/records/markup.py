"""The words of an article whose text came as HTML."""

import re
from html import unescape

_UNSEEN = re.compile(r"<(script|style)\b.*?(?:</\1\s*>|\Z)|<!--.*?(?:-->|\Z)", re.S | re.I)
_INLINE = re.compile(r"</?(?:a|b|i|u|em|strong|span|sub|sup|mark)\b[^<>]*>", re.I)
_TAG = re.compile(r"</?[a-z!][^<>]*>", re.I)
_ENTITY = re.compile(r"&#?\w{1,10};")


def plain_text(text: str) -> str:
    if _TAG.search(text):
        text = " ".join(_TAG.sub(" ", _INLINE.sub("", _UNSEEN.sub(" ", text))).split())
    return _ENTITY.sub(lambda entity: unescape(entity[0]), text)

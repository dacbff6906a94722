"""Text from an event may come from anyone, such as a resident, and goes out in the city's name."""

import re
import unicodedata

# Control characters, half a surrogate pair, and the invisible ones that turn text around or hide within a link.
_INVISIBLE = ("Cc", "Cf", "Cs")
# These are invisible too, though Unicode counts them as marks or letters. Browsers drop them from a host name.
_IGNORED = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")

# Chat and mail programs find these in plain text by themselves, and no format can switch that off. The replacements
# are visible, so that a reader can still type the address and copies nothing hidden.
_LIVE = [
    (re.compile(r"(?<=[A-Za-z]{2}):(?=\S)|:(?=//)"), "[:]"),
    (re.compile(r"(?<=[^\s.])[.\u3002\uff0e\uff61](?=[^\W\d_]{2})|(?<=www)\.", re.IGNORECASE), "[.]"),
    (re.compile(r"(?<=\d)\.(?=\d{1,3}\.\d{1,3}\.\d)"), "[.]"),
    (re.compile("@"), "(at)"),
    (re.compile(r"\\(?=\\)"), r"\\ "),  # Outlook links \\server\share
]


def inert(text: str, length: int) -> str:
    """One line of at most `length` characters, in which no program finds a link or a mention."""
    line = " ".join(_IGNORED.sub("", text).split())
    is_cut = len(line) > length
    line = "".join(one for one in line[:length] if unicodedata.category(one) not in _INVISIBLE)
    for pattern, replacement in _LIVE:
        line = pattern.sub(replacement, line)
    return f"{line[: length - 1]}…" if is_cut or len(line) > length else line

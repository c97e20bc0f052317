"""Numbers and lists as they stand in a sentence."""

from collections.abc import Iterable


def counted(number: int, noun: str, plural: str | None = None) -> str:
    """`1 call`, `1,200 calls`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def share(part: int, whole: int) -> str:
    """`54 of 96 (56%)`. Rounding never turns some into none, or most into all."""
    if not whole:
        return f"{part:,} of 0"
    percent = f"{part / whole:.0%}"
    if 0 < part < whole:
        percent = {"0%": "<1%", "100%": ">99%"}.get(percent, percent)
    return f"{part:,} of {whole:,} ({percent})"


def listed(items: Iterable[str], most: int = 6, last: str = "and") -> str:
    """`a, b and c`, or `a, b and 4 more`."""
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f"{', '.join(names[:-1])} {last} {names[-1]}" if len(names) > 1 else "".join(names)


def shortened(text: str, width: int = 80) -> str:
    """The start of `text`, on one line. Mask first: a credential cut in two is not recognised."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width and len(text) <= width * 4 else f"{line[: width - 3]}..."

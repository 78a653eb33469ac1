"""Values as words, and other people's text made safe to show."""


def printable(text: str) -> str:
    """Spell out control, direction and line-break characters, so that text cannot redraw a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(milliseconds: int) -> str:
    for unit, length in (("d", 86_400_000), ("h", 3_600_000), ("min", 60_000)):
        if milliseconds >= length and (milliseconds % length == 0 or milliseconds >= 2 * length):
            return f"{milliseconds / length:.3g} {unit}"
    return f"{milliseconds / 1000:.3g} s"


def size(number_of_bytes: int) -> str:
    for unit, length in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if number_of_bytes >= length:
            return f"{number_of_bytes / length:.4g} {unit}"
    return counted(number_of_bytes, "byte")


def moment(timestamp: str) -> str:
    """ "2026-01-31T09:30:00Z" as "2026-01-31 09:30 UTC"."""
    return f"{timestamp[:10]} {timestamp[11:16]} UTC"

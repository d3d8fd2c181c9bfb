"""Figures in columns."""


def figure(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def print_rows(rows: list[list[str]]) -> None:
    """The first cell of each row is its name."""
    widths = [max(map(len, cells)) for cells in zip(*rows)]
    for name, *cells in rows:
        print("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip())

"""One colour per source, everywhere: Okabe and Ito's colour-blind-safe palette."""

SOURCE_COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
NEUTRAL = "#8A8A8A"  # reads on both light and dark backgrounds


def source_colour(index: int) -> str:
    return SOURCE_COLOURS[index % len(SOURCE_COLOURS)]

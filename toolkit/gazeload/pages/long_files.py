"""Which lines of a source file a page shows."""

import pandas as pd

GAP = "\N{HORIZONTAL ELLIPSIS}"
_LONGEST_WHOLE_LINES, _CONTEXT_LINES = 150, 2


def shown_lines(is_wanted: pd.Series) -> pd.Series:
    """Of a long file, only the wanted lines and some around them are shown."""
    is_near = is_wanted.rolling(2 * _CONTEXT_LINES + 1, 1, center=True).max() > 0
    return is_near | (len(is_wanted) <= _LONGEST_WHOLE_LINES)

"""How results show themselves in a notebook. Every value is escaped, so users' text stays text."""

from collections.abc import Mapping

import pandas as pd
from markupsafe import escape

_MOST_ROWS = 30


def notebook_html(title: str, text: str = "", tables: Mapping[str, pd.DataFrame] | None = None) -> str:
    """A title, a paragraph, and each table that has rows under its caption."""
    parts = [f"<h4>{escape(title)}</h4>", f"<p>{escape(text)}</p>"]
    for caption, table in (tables or {}).items():
        if len(table):
            with pd.option_context("display.max_colwidth", None):
                cells = table.to_html(
                    index=False, max_rows=_MOST_ROWS, na_rep="", float_format="{:.3f}".format
                )
            parts += [f"<p><b>{escape(caption)}</b></p>", cells]
    # These classes keep Jupyter from reading `$...$` in a name as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

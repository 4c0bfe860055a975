"""A methods paragraph with its references, for a page, for Markdown and for LaTeX."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from gazeload.io.latex import latex_text
from gazeload.pages.references import Reference
from gazeload_base.wording import markdown_text

METHODS_FILES = ("methods.md", "methods.tex", "references.bib")
# A sentence alone, or with the sources that are cited at its end.
Sentence = str | tuple[str, Sequence[Reference]]
_LATEX = r"""% This file compiles alone. In a paper, \input it and add references.bib to the bibliography.
\makeatletter
\ifx\@onlypreamble\@notprerr
  \def\gazeloadend{}
\else
  \documentclass{article}
  \def\gazeloadend{\bibliographystyle{plain}\bibliography{references}\end{document}}
  \begin{document}
\fi
\makeatother

TEXT

\gazeloadend
"""


@dataclass(frozen=True)
class Methods:
    sentences: list[tuple[str, Sequence[Reference]]]

    @classmethod
    def of(cls, sentences: Iterable[Sentence]) -> "Methods":
        return cls([(one, ()) if isinstance(one, str) else one for one in sentences])

    @property
    def sources(self) -> list[Reference]:
        return list({source.key: source for _, cited in self.sentences for source in cited}.values())

    @property
    def text(self) -> str:
        return " ".join(self._written(str, lambda cited: f" ({'; '.join(one.short for one in cited)})"))

    @cached_property
    def files(self) -> dict[str, bytes]:
        listed = "".join(f"- {markdown_text(one.text)}\n" for one in self.sources)
        markdown = f"## Methods\n\n{markdown_text(self.text)}\n\n## References\n\n{listed}"
        lines = self._written(latex_text, lambda cited: f"~\\cite{{{','.join(one.key for one in cited)}}}")
        entries = "\n".join(one.bibtex for one in self.sources)
        contents = markdown, _LATEX.replace("TEXT", "\n".join(lines)), entries
        return {name: content.encode() for name, content in zip(METHODS_FILES, contents, strict=True)}

    def _written(self, escape: Callable[[str], str], cite: Callable[[Sequence[Reference]], str]) -> list[str]:
        return [
            f"{escape(text.removesuffix('.'))}{cite(cited)}." if cited else escape(text)
            for text, cited in self.sentences
        ]

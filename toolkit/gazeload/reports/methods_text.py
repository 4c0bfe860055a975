"""A methods paragraph and the works that it cites, for a page, for Markdown and for LaTeX."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from gazeload.io.latex import latex_text
from gazeload_base.wording import listed, markdown_text

_PLACE_FIELDS = {"article": "journal", "inproceedings": "booktitle", "book": "publisher", "misc": "note"}
METHODS_FILES = ("methods.md", "methods.tex", "references.bib")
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
class Reference:
    """`authors` are as in BibTeX, and `place` is the journal, the proceedings or the publisher."""

    key: str
    kind: str
    authors: str = ""
    title: str = ""
    place: str = ""
    year: str = ""
    doi: str = ""

    @classmethod
    def of_the_user(cls, text: str) -> "Reference":
        return cls("data", "misc", place=text)

    @property
    def _surnames(self) -> list[str]:
        return [name.partition(",")[0] for name in self.authors.split(" and ") if name]

    @property
    def short(self) -> str:
        if not (names := self._surnames):
            return self.place
        return f"{listed(names) if len(names) < 3 else names[0] + ' et al.'} {self.year}"

    @property
    def text(self) -> str:
        if not (names := self._surnames):
            return self.place
        authors = f"{names[0]} et al" if names[-1] == "others" else listed(names)
        title = self.title + "." * (not self.title.endswith("?"))
        return f"{authors}. {title} {self.place}, {self.year}." + f" doi:{self.doi}" * bool(self.doi)

    @property
    def bibtex(self) -> str:
        fields = {"author": self.authors, "title": self.title, _PLACE_FIELDS[self.kind]: self.place}
        fields |= {"year": self.year, "doi": self.doi} | ({} if self.authors else {"key": self.key})
        # BibTeX counts braces even behind a backslash, and sets a title in lower case unless it is in braces.
        values = {name: latex_text(re.sub("[{}]", "", one)) for name, one in fields.items() if one}
        values |= {"title": f"{{{values['title']}}}"} if self.title else {}
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in values.items())
        return f"@{self.kind}{{{self.key},\n{lines}}}\n"


_ICPC = "International Conference on Program Comprehension (ICPC)"

_LISTED = f"""
abbad2022 | inproceedings | Abbad-Andaloussi, A. and Sorg, T. and Weber, B.
  | Estimating Developers' Cognitive Load at a Fine-grained Level Using Eye-tracking Measures
  | {_ICPC} | 2022 | 10.1145/3524610.3527890
alakmeh2024 | article | Alakmeh, T. and Reich, D. and Jäger, L. and Fritz, T.
  | Predicting Code Comprehension: A Novel Approach to Align Human Gaze with Code using Deep Neural Networks
  | Proceedings of the ACM on Software Engineering (FSE) | 2024 | 10.1145/3660795
busjahn2015 | inproceedings | Busjahn, T. and Bednarik, R. and Begel, A. and Crosby, M. and Paterson, J. H.
  and Schulte, C. and Sharif, B. and Tamm, S. | Eye Movements in Code Reading: Relaxing the Linear Order
  | {_ICPC} | 2015 | 10.1109/ICPC.2015.36
peitek2020 | inproceedings | Peitek, N. and Siegmund, J. and Apel, S.
  | What Drives the Reading Order of Programmers? An Eye Tracking Study | {_ICPC} | 2020
salvucci2000 | inproceedings | Salvucci, D. D. and Goldberg, J. H.
  | Identifying Fixations and Saccades in Eye-Tracking Protocols
  | Symposium on Eye Tracking Research and Applications (ETRA) | 2000
shah2020 | article | Shah, R. D. and Peters, J.
  | The Hardness of Conditional Independence Testing and the Generalised Covariance Measure
  | Annals of Statistics | 2020
cameron2008 | article | Cameron, A. C. and Gelbach, J. B. and Miller, D. L.
  | Bootstrap-Based Improvements for Inference with Clustered Errors
  | Review of Economics and Statistics | 2008
westfall1993 | book | Westfall, P. H. and Young, S. S. | Resampling-Based Multiple Testing | Wiley | 1993
akiba2019 | inproceedings | Akiba, T. and Sano, S. and Yanase, T. and Ohta, T. and Koyama, M.
  | Optuna: A Next-generation Hyperparameter Optimization Framework
  | International Conference on Knowledge Discovery and Data Mining (KDD) | 2019
lundberg2017 | inproceedings | Lundberg, S. M. and Lee, S.-I.
  | A Unified Approach to Interpreting Model Predictions
  | Advances in Neural Information Processing Systems | 2017
pedregosa2011 | article | Pedregosa, F. and Varoquaux, G. and Gramfort, A. and others
  | Scikit-learn: Machine Learning in Python | Journal of Machine Learning Research | 2011
kuznetsova2017 | article | Kuznetsova, A. and Brockhoff, P. B. and Christensen, R. H. B.
  | lmerTest Package: Tests in Linear Mixed Effects Models | Journal of Statistical Software | 2017
  | 10.18637/jss.v082.i13
holm1979 | article | Holm, S. | A Simple Sequentially Rejective Multiple Test Procedure
  | Scandinavian Journal of Statistics | 1979
"""

_SOURCES = {
    (fields := [" ".join(one.split()) for one in entry.split("|")])[0]: Reference(*fields)
    for entry in re.split(r"\n(?! )", _LISTED.strip())
}


def cited(*keys: str) -> list[Reference]:
    return [_SOURCES[key] for key in keys]


# A sentence alone, or with the sources that are cited at its end.
Sentence = str | tuple[str, Sequence[Reference]]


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

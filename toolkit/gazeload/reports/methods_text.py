"""A methods paragraph and the works that it cites, for a page, for Markdown and for LaTeX."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from gazeload.io.latex import breakable_text, latex_text
from gazeload_base.wording import listed, markdown_text

METHODS_FILES = ("methods.md", "methods.tex", "references.bib")
_PLACE_FIELDS = {"article": "journal", "inproceedings": "booktitle", "book": "publisher", "misc": "note"}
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

\begingroup\sloppy
TEXT
\par\endgroup

\gazeloadend
"""


@dataclass(frozen=True)
class Reference:
    """A cited work. `authors` are as in BibTeX, and `place` is its journal, proceedings or publisher."""

    key: str
    kind: str
    authors: str = ""
    title: str = ""
    place: str = ""
    year: str = ""
    doi: str = ""

    @classmethod
    def of_the_user(cls, text: str) -> "Reference":
        """Wrap the citation of a study.toml, which is free text."""
        return cls("data", "misc", place=text)

    @property
    def _surnames(self) -> list[str]:
        return [name.partition(",")[0] for name in self.authors.split(" and ") if name]

    @property
    def short(self) -> str:
        """The citation within a sentence, as in "Holm 1979"."""
        names = self._surnames
        if not names:
            return self.place
        authors = listed(names) if len(names) < 3 else f"{names[0]} et al."
        return f"{authors} {self.year}"

    @property
    def text(self) -> str:
        """The entry in a list of references."""
        names = self._surnames
        if not names:
            return self.place
        authors = f"{names[0]} et al" if names[-1] == "others" else listed(names)
        title = self.title if self.title.endswith("?") else f"{self.title}."
        entry = f"{authors}. {title} {self.place}, {self.year}."
        return f"{entry} doi:{self.doi}" if self.doi else entry

    @property
    def bibtex(self) -> str:
        """The entry in references.bib."""
        fields = {
            "author": self.authors,
            "title": self.title,
            _PLACE_FIELDS[self.kind]: self.place,
            "year": self.year,
            "doi": self.doi,
        }
        if not self.authors:
            # BibTeX sorts by this instead.
            fields["key"] = self.key
        # BibTeX counts braces even behind a backslash.
        values = {name: latex_text(re.sub("[{}]", "", text)) for name, text in fields.items() if text}
        if self.title:
            # Without braces of its own, a title is set in lower case.
            values["title"] = "{" + values["title"] + "}"
        lines = "".join(f"  {name} = {{{value}}},\n" for name, value in values.items())
        return f"@{self.kind}{{{self.key},\n{lines}}}\n"


# A sentence alone, or with the works that are cited at its end.
Sentence = str | tuple[str, Sequence[Reference]]


@dataclass(frozen=True)
class Methods:
    """A methods paragraph: each sentence with the works that it cites."""

    sentences: list[tuple[str, Sequence[Reference]]]

    @classmethod
    def of(cls, sentences: Iterable[Sentence]) -> "Methods":
        return cls([(sentence, ()) if isinstance(sentence, str) else sentence for sentence in sentences])

    @property
    def references(self) -> list[Reference]:
        """Each cited work once, in the order of the text."""
        by_key = {reference.key: reference for _, references in self.sentences for reference in references}
        return list(by_key.values())

    @property
    def text(self) -> str:
        """The paragraph in plain text."""
        return " ".join(self._written(escape=str, cite=_plain_citation))

    @cached_property
    def files(self) -> dict[str, bytes]:
        """The content of each of `METHODS_FILES`."""
        items = "".join(f"- {markdown_text(reference.text)}\n" for reference in self.references)
        markdown = f"## Methods\n\n{markdown_text(self.text)}\n\n## References\n\n{items}"
        latex_lines = self._written(escape=breakable_text, cite=_latex_citation)
        latex = _LATEX.replace("TEXT", "\n".join(latex_lines))
        bibtex = "\n".join(reference.bibtex for reference in self.references)
        contents = (markdown.encode(), latex.encode(), bibtex.encode())
        return dict(zip(METHODS_FILES, contents, strict=True))

    def _written(self, escape: Callable[[str], str], cite: Callable[[Sequence[Reference]], str]) -> list[str]:
        """Write out each sentence, with any citation before its full stop."""
        sentences = []
        for text, references in self.sentences:
            if references:
                sentences.append(f"{escape(text.removesuffix('.'))}{cite(references)}.")
            else:
                sentences.append(escape(text))
        return sentences


def _plain_citation(references: Sequence[Reference]) -> str:
    return f" ({'; '.join(reference.short for reference in references)})"


def _latex_citation(references: Sequence[Reference]) -> str:
    return r"~\cite{" + ",".join(reference.key for reference in references) + "}"


def cited(*keys: str) -> list[Reference]:
    """Look up works in the bibliography."""
    by_key = {reference.key: reference for reference in _BIBLIOGRAPHY}
    return [by_key[key] for key in keys]


_ICPC = "International Conference on Program Comprehension (ICPC)"
_BIBLIOGRAPHY = (
    Reference(
        "abbad2022",
        "inproceedings",
        authors="Abbad-Andaloussi, A. and Sorg, T. and Weber, B.",
        title="Estimating Developers' Cognitive Load at a Fine-grained Level Using Eye-tracking Measures",
        place=_ICPC,
        year="2022",
        doi="10.1145/3524610.3527890",
    ),
    Reference(
        "alakmeh2024",
        "article",
        authors="Alakmeh, T. and Reich, D. and Jäger, L. and Fritz, T.",
        title="Predicting Code Comprehension: A Novel Approach to Align Human Gaze with Code using Deep"
        " Neural Networks",
        place="Proceedings of the ACM on Software Engineering (FSE)",
        year="2024",
        doi="10.1145/3660795",
    ),
    Reference(
        "busjahn2015",
        "inproceedings",
        authors="Busjahn, T. and Bednarik, R. and Begel, A. and Crosby, M. and Paterson, J. H. and "
        "Schulte, C. and Sharif, B. and Tamm, S.",
        title="Eye Movements in Code Reading: Relaxing the Linear Order",
        place=_ICPC,
        year="2015",
        doi="10.1109/ICPC.2015.36",
    ),
    Reference(
        "peitek2020",
        "inproceedings",
        authors="Peitek, N. and Siegmund, J. and Apel, S.",
        title="What Drives the Reading Order of Programmers? An Eye Tracking Study",
        place=_ICPC,
        year="2020",
    ),
    Reference(
        "salvucci2000",
        "inproceedings",
        authors="Salvucci, D. D. and Goldberg, J. H.",
        title="Identifying Fixations and Saccades in Eye-Tracking Protocols",
        place="Symposium on Eye Tracking Research and Applications (ETRA)",
        year="2000",
    ),
    Reference(
        "shah2020",
        "article",
        authors="Shah, R. D. and Peters, J.",
        title="The Hardness of Conditional Independence Testing and the Generalised Covariance Measure",
        place="Annals of Statistics",
        year="2020",
    ),
    Reference(
        "cameron2008",
        "article",
        authors="Cameron, A. C. and Gelbach, J. B. and Miller, D. L.",
        title="Bootstrap-Based Improvements for Inference with Clustered Errors",
        place="Review of Economics and Statistics",
        year="2008",
    ),
    Reference(
        "westfall1993",
        "book",
        authors="Westfall, P. H. and Young, S. S.",
        title="Resampling-Based Multiple Testing",
        place="Wiley",
        year="1993",
    ),
    Reference(
        "akiba2019",
        "inproceedings",
        authors="Akiba, T. and Sano, S. and Yanase, T. and Ohta, T. and Koyama, M.",
        title="Optuna: A Next-generation Hyperparameter Optimization Framework",
        place="International Conference on Knowledge Discovery and Data Mining (KDD)",
        year="2019",
    ),
    Reference(
        "lundberg2017",
        "inproceedings",
        authors="Lundberg, S. M. and Lee, S.-I.",
        title="A Unified Approach to Interpreting Model Predictions",
        place="Advances in Neural Information Processing Systems",
        year="2017",
    ),
    Reference(
        "pedregosa2011",
        "article",
        authors="Pedregosa, F. and Varoquaux, G. and Gramfort, A. and others",
        title="Scikit-learn: Machine Learning in Python",
        place="Journal of Machine Learning Research",
        year="2011",
    ),
    Reference(
        "kuznetsova2017",
        "article",
        authors="Kuznetsova, A. and Brockhoff, P. B. and Christensen, R. H. B.",
        title="lmerTest Package: Tests in Linear Mixed Effects Models",
        place="Journal of Statistical Software",
        year="2017",
        doi="10.18637/jss.v082.i13",
    ),
    Reference(
        "holm1979",
        "article",
        authors="Holm, S.",
        title="A Simple Sequentially Rejective Multiple Test Procedure",
        place="Scandinavian Journal of Statistics",
        year="1979",
    ),
)

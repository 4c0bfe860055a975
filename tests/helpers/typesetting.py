"""Put what a page's folder holds into a paper, and compile it."""

import re
import shutil
import subprocess
from pathlib import Path


def run_tex(*command):
    process = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    assert process.returncode == 0, process.stdout[-800:]
    return process.stdout


def overfull_lines(folder, packages, float_name, more_parts=()):
    """Compile the folder's tables, methods and references in two columns, and list what is too wide."""
    for name in ("methods.tex", "references.bib"):
        shutil.copy(Path(folder, name), name)
    tables = [path.read_text(encoding="utf-8") for path in Path(folder).glob("tables/*.tex")]
    assert len(tables) > 3
    floats = [
        rf"\begin{{{float_name}}}{part}\end{{{float_name}}}\clearpage" for part in [*tables, *more_parts]
    ]
    parts = [
        rf"\documentclass[twocolumn]{{article}}\usepackage{{{packages}}}\begin{{document}}\input{{methods}}",
        *floats,
        r"\bibliographystyle{plain}\bibliography{references}\end{document}",
    ]
    Path("paper.tex").write_text("\n\n".join(parts), encoding="utf-8")
    for program in ("pdflatex", "bibtex", "pdflatex"):
        run_tex(program, "paper")
    log = run_tex("pdflatex", "paper")
    assert b"undefined" not in log
    return re.findall(rb"Overfull \\hbox.*\n.*", log)

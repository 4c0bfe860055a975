"""Time and memory on large studies, which are made of copies of public data. Their scores mean nothing.

`participants` and `rows` tune on the ICPC 2022 fragments, under new readers' names and with a little noise.
`check` needs a study of your choice, whose readers are copied ten times.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

import gazeload
from measuring import add_source_option, measure, public_study, tune

_COPIES = 10


def copied_table(study: Path, readers: int | None = None, rows: int | None = None) -> Path:
    table, rng = gazeload.extract_features(study, "fragment"), np.random.default_rng(0)
    own = [rows for _, rows in table.groupby("participant")]
    count = readers or len(own) * (rows // len(table) + 1)
    large = pd.concat([own[n % len(own)].assign(participant=f"P{n:04}") for n in range(count)])[:rows]
    gaze = [name for name in large.select_dtypes("float") if "__" in name and not name.startswith("code")]
    large[gaze] *= rng.lognormal(0, 0.2, (len(large), len(gaze)))
    path = study.parent / f"table-{len(large)}.parquet"
    large.drop(columns="initial").to_parquet(path, index=False)
    return path


def participants(study: Path) -> None:
    metrics, cost, _ = tune(copied_table(study, readers=200), "--target", "revised")
    print(f"200 participants, {metrics['study']['rows']:,} rows: {cost}", flush=True)


def rows(study: Path) -> None:
    for count in (5_000, 50_000):
        cost = tune(copied_table(study, rows=count), "--target", "revised", "--folds", 3)[1]
        print(f"{count:,} rows in 3 folds: {cost}", flush=True)


def check(study: Path, folder: Path) -> None:
    shutil.copytree(study, folder / "large")
    for path in (folder / "large").glob("*.csv"):
        if "participant" in (table := pd.read_csv(path, dtype=str, keep_default_na=False)):
            copies = [table.assign(participant=table["participant"] + f"-{n}") for n in range(_COPIES)]
            pd.concat(copies).to_csv(path, index=False)
    cost = measure("check", "large", "--out", "checked", folder=folder)
    megabytes = (folder / "checked" / "check.html").stat().st_size / 1e6
    print(f"check on {_COPIES} times {study.name}: {cost}, with a page of {megabytes:.1f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (participants, rows)}
    parser = argparse.ArgumentParser(description=__doc__)
    add_source_option(parser)
    parser.add_argument("--parts", nargs="*", choices=parts, default=list(parts))
    parser.add_argument("--check", type=Path, metavar="STUDY", help="a study with recordings, such as EMIP")
    arguments = parser.parse_args()
    with public_study("icpc2022", arguments.source) as study:
        for name in arguments.parts:
            parts[name](study)
        if arguments.check:
            check(arguments.check, study.parent)


if __name__ == "__main__":
    main()

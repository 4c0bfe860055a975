"""How far our I-VT agrees with the vendors' fixations, and our words with Data Viewer's."""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.metrics import cohen_kappa_score

import gazeload
from gazeload.importing.readers.box_files import read_interest_areas


def imported(*paths: Path, **options: object) -> gazeload.Study:
    with tempfile.TemporaryDirectory() as scratch:
        return gazeload.read_study(gazeload.import_study(paths, scratch, **options).folder)


def in_fixation(samples: pd.DataFrame, fixations: pd.DataFrame) -> pd.Series:
    spans = fixations.assign(
        time_ms=fixations["onset_ms"], end=fixations["onset_ms"] + fixations["duration_ms"]
    )
    found = pd.merge_asof(samples, spans[["time_ms", "end"]].sort_values("time_ms"), on="time_ms")
    return found["time_ms"] < found["end"]


def filter_agreement(path: Path) -> dict[str, object]:
    theirs, ours = (
        imported(path, detection=gazeload.Detection(method=method)) for method in ("vendor", "ivt")
    )
    valid = ours.samples.dropna(subset="x").sort_values("time_ms")
    vendor, own = (in_fixation(valid, study.fixations) for study in (theirs, ours))
    return {
        "file": path.name,
        "agreement": (vendor == own).mean(),
        "kappa": cohen_kappa_score(vendor, own),
        "vendor's share": vendor.mean(),
        "our fixations": len(ours.fixations),
        "vendor's": len(theirs.fixations),
    }


def word_agreement(package: Path) -> pd.Series:
    """For each fixation that Data Viewer puts in exactly one box."""
    reports = sorted((package / "raw_fixation_reports").glob("*.txt"))
    theirs = pd.concat(pd.read_csv(path, sep="\t", dtype=str) for path in reports)
    boxes = {}
    with tempfile.TemporaryDirectory() as scratch:
        for path in package.glob("*/IAs/*.ias"):
            # One snippet has another id in the reports than in the names of its files.
            task = path.stem.removeprefix("IA-").replace("10-177", "10-117")
            Path(scratch, f"{task}.ias").write_bytes(path.read_bytes())
            boxes[task] = read_interest_areas(path.read_bytes(), path.name)["word"]
        reading = gazeload.Reading(columns={"task": "code_snippet_id"})
        ours = imported(*reports, Path(scratch), reading=reading).fixations
    rows = theirs.assign(ours=ours["word"].to_numpy())
    rows = rows[
        rows["CURRENT_FIX_INTEREST_AREAS"].str.fullmatch(r"\[ *\d+\]") & rows["code_snippet_id"].isin(boxes)
    ]
    rows = rows.assign(area=rows["CURRENT_FIX_INTEREST_AREA_ID"].astype(int))
    rows = rows.join(pd.concat(boxes), on=["code_snippet_id", "area"])
    return rows["word"] == rows["ours"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "exports", nargs="*", type=Path, help="exports with samples and the vendor's fixations"
    )
    parser.add_argument("--fse", type=Path, help="a copy of the FSE 2024 authors' repository")
    given = parser.parse_args()
    print(pd.DataFrame(map(filter_agreement, given.exports)).round(3).to_string(index=False))
    if given.fse:
        agrees = word_agreement(given.fse)
        print(f"Words: {agrees.sum():,} of {len(agrees):,} fixations in one box ({agrees.mean():.2%}).")


if __name__ == "__main__":
    main()

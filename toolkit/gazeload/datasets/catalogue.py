"""The public data sets on offer."""

from pathlib import Path

from gazeload.datasets import fse2024_study, icpc2022_study
from gazeload.io.staging import check_folder_destination, staged_folder
from gazeload.io.table_reading import PathArg
from gazeload_base.errors import InputError
from gazeload_base.progress import Progress

# Each of these modules has a `PACKAGE`, and `write_study` to turn its files into a study.
_DATASETS = {"icpc2022": icpc2022_study, "fse2024": fse2024_study}


def get_dataset(
    name: str, folder: PathArg, *, source: PathArg | None = None, progress: Progress | None = None
) -> Path:
    """Make a study from the replication package of a paper.

    Args:
        name: "icpc2022" or "fse2024".
        folder: A new or empty folder.
        source: A folder with a copy of the authors' repository, or the URL of a mirror. By default, the files
            are downloaded from GitHub and verified.
        progress: A function that is called with the stage's name, its finished jobs and their total number.

    Returns:
        The folder.
    """
    if name not in _DATASETS:
        raise InputError(f"Unknown data set '{name}'. Use one of: {', '.join(_DATASETS)}.")
    dataset = _DATASETS[name]
    check_folder_destination(Path(folder), empty=True)
    files = dataset.PACKAGE.fetch(source, progress)
    with staged_folder(Path(folder)) as scratch:
        dataset.write_study(files, scratch)
    return Path(folder)

"""Where a command's result goes. It replaces an earlier result whole, and never any other file."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from gazeload.files.writing import RECEIPTS, check_folder_destination, staged_folder
from gazeload.runtime.cache import cache_folder
from gazeload_base.arguments import argument
from gazeload_base.errors import InputError

# gazeload 0.1 left no receipts, so its results are known by how they begin.
_FIRST_RELEASE = re.compile(
    rb"participant,task,(.*,)?score,predicted(,base,.*)?\n"
    rb"|(file,)?line,column,word,fixations,duration_ms,attribution\n"
    rb"|task,(file,)?line,text,highlights\n"
    rb"|repeat,fold,(held_out,train_rows|trial,state,inner_loss),"
    rb"|group,share,share_low,share_high,mean_abs_shapley,"
    rb"|run,(study,metric,group,share|group,feature,effect|against,group,paired)\b"
    rb"|level,labels,scheme,available,|target,scheme,model,encoder,auc,"
    rb'|\{\s+"verdict": |\{\s+"\$schema": [^]]+"name": "gazeload"'
    rb'|<svg xmlns:xlink="[^"]+" width="[\d.]+pt"|% Needs \\usepackage\{booktabs\}\s+\\begin\{tabular\}\{l+\}'
    rb"|<!doctype html>[^{]+\{ --blue: #0072b2; --orange: #e69f00; --red: #b34700;"
)
# Those of its files that have no telling start go by the file that was written with them.
_WRITTEN_WITH = {
    r"(tables/.*)\.csv": r"\1.tex",
    r"check_.*\.csv": "check.html",
    r"groups\.(png|svg)": "groups.csv",
}


@dataclass(frozen=True)
class Destination:
    """A folder, the `names` of all files that a result may have in it, and the `inputs` to be kept safe.

    Making one checks it, so that a command fails before its work and not after it.
    """

    folder: Path
    names: Sequence[str]
    inputs: Sequence[Path] = ()
    _at_first: dict[str, tuple[int, int]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self._check()
        self._at_first.update(self._stamps())

    @classmethod
    def of_file(cls, path: Path, suffixes: Sequence[str], inputs: Sequence[Path] = ()) -> "Destination":
        if path.suffix.lower() not in suffixes or path.is_dir():
            raise InputError(f"Can't write to {path}. Name a file that ends in {' or '.join(suffixes)}.")
        return cls(path.parent, [path.name], inputs)

    @contextmanager
    def replaced(self) -> Iterator[Path]:
        """A scratch folder, whose files take the place of the earlier result if the block succeeds."""
        with ExitStack() as turn, staged_folder(self.folder) as scratch:
            yield scratch
            # Commands take turns from here until their files are in place, if the cache can hold a lock.
            with suppress(OSError):
                cache_folder("locks").mkdir(parents=True, exist_ok=True)
                turn.enter_context(FileLock(cache_folder("locks") / "results.lock"))
            self._check()
            if not self._stamps().items() <= self._at_first.items():
                raise InputError(
                    f"Another command has written its result to {self.folder} meanwhile, and that one is "
                    f"kept. Run this one again with another {argument('out')}."
                )
            written = [path.relative_to(scratch).as_posix() for path in scratch.rglob("*") if path.is_file()]
            assert set(written) <= set(self.names), "a file that is not named would not be checked"
            self.folder.mkdir(parents=True, exist_ok=True)
            earlier = [name for name in self.names if (self.folder / name).exists()]
            # Receipts come first, and for both results, so that a kill leaves no file without one.
            receipts = {_receipt(scratch, name) for name in written} | {
                _receipt(self.folder, name) for name in earlier
            }
            added = sorted(receipts - self._receipts())
            with (self.folder / RECEIPTS).open("ab") as file:
                file.write(b"".join(receipt + b"\n" for receipt in added))
            for name in set(earlier) - set(written):
                (self.folder / name).unlink()

    def _check(self) -> None:
        inputs, receipts = {path.resolve() for path in self.inputs}, self._receipts()
        for name in self.names:
            path = self.folder / name
            check_folder_destination(path.parent)
            if path.resolve() in inputs:
                fate = "would be overwritten" if path.exists() else "would be read as one of its tables"
                whose = "is an input" if path.exists() else "lies in the study"
                raise InputError(f"{path} {whose}, and {fate}. Choose another {argument('out')}.")
            if os.path.lexists(path) and not self._is_ours(name, receipts):
                raise InputError(
                    f"{path} is not as gazeload wrote it, and would be overwritten. Move it away, or choose "
                    f"another {argument('out')}."
                )

    def _stamps(self) -> dict[str, tuple[int, int]]:
        found = {name: (self.folder / name).stat() for name in self.names if (self.folder / name).exists()}
        return {name: (one.st_ino, one.st_mtime_ns) for name, one in found.items()}

    def _receipts(self) -> set[bytes]:
        with suppress(OSError):
            return set((self.folder / RECEIPTS).read_bytes().splitlines())
        return set()

    def _is_ours(self, name: str, receipts: set[bytes]) -> bool:
        found = (
            match.expand(other) for own, other in _WRITTEN_WITH.items() if (match := re.fullmatch(own, name))
        )
        witness = next(found, name)
        receipted = {receipt.partition(b"  ")[2] for receipt in receipts}
        try:
            if receipted & {os.fsencode(name), os.fsencode(witness)}:
                return _receipt(self.folder, name) in receipts
            with (self.folder / witness).open("rb") as file:
                return (self.folder / name).is_file() and bool(_FIRST_RELEASE.match(file.read(4096)))
        except OSError:
            return False


def _receipt(folder: Path, name: str) -> bytes:
    with (folder / name).open("rb") as file:
        return os.fsencode(f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}")

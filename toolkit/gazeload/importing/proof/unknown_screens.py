"""Asking for a screen that no file states, where the fixations or their lines depend on it."""

from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.importing.stimuli.layout import Layout
from gazeload.importing.stimuli.participant_screens import Screens
from gazeload.importing.stimuli.screenshots.ink import open_picture
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some

# A filter always gains or loses a few borderline fixations. Beyond both limits, the screen decides.
_TOLERATED_SHARE, _TOLERATED_COUNT = 0.1, 5


def check_unknown_screens(recordings: list[ReadRecording], layout: Layout, screens: Screens) -> None:
    """Refuse an assumed screen if another common one would give other fixations or other lines."""
    _check_fixations([recording for recording in recordings if screens.own[recording.participant][0] is None])
    for recording in recordings:
        if recording.is_on_usual_screen:
            _check_lines(recording, layout, screens)


def _check_fixations(recordings: list[ReadRecording]) -> None:
    """Compare all recordings together, each on the screen that changes its fixations most."""
    counts = [
        list(recording.counts_by_width.values()) for recording in recordings if recording.counts_by_width
    ]
    found = sum(assumed for assumed, *_ in counts)
    changed = sum(max(abs(other - assumed) for other in others) for assumed, *others in counts)
    if changed > max(_TOLERATED_SHARE * found, _TOLERATED_COUNT):
        names = some(
            dict.fromkeys(recording.file.name for recording in recordings if recording.counts_by_width)
        )
        raise InputError(
            f"{names}: no file states the screen, and the fixations depend on it. Of the {found:,} that a "
            f"usual screen gives, another common one adds or removes {changed:,}. "
            f"Give {argument('Reading.screen')}."
        )


def _check_lines(recording: ReadRecording, layout: Layout, screens: Screens) -> None:
    tasks = [task for participant, task in layout.placed if participant == recording.participant]
    usual = recording.export.usual_screen
    if screens.is_assumed:
        # Fractions of the screen are fractions of a screenshot that fills it, whatever its pixels are.
        tasks = [task for task in tasks if not (task in layout.pictured and layout.placement == "stretch")]
        tasks = [task for task in tasks if _screenshot_size(layout, task) != usual]
    elif screens.size == usual:
        # The other recordings bear the usual screen out.
        return
    if tasks:
        raise InputError(
            f"{recording.file.name} gives the gaze as fractions of a screen whose size it does not state. "
            f"The lines in {some(tasks)} depend on that size. Give {argument('Reading.screen')}."
        )


def _screenshot_size(layout: Layout, task: str) -> tuple[int, int] | None:
    path = layout.shown.images.get(layout.gaze.stimuli[task])
    return None if path is None else open_picture(layout.shown.files[path], path).size

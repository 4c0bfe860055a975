"""Every file that a report may have. An earlier report is replaced whole, so none may be missing here."""

PAGE_FILE = "report.html"
_FIGURES = (
    "scores",
    "ladder",
    "confusion",
    "roc",
    "precision_recall",
    "calibration",
    "fit",
    "groups",
    "search",
)
_TABLES = ("scores", "ladder", "classes", "leads", "participants", "tasks", "groups", "settings", "protocol")
REPORT_FILES = (
    PAGE_FILE,
    *(f"figures/{name}.svg" for name in _FIGURES),
    *(f"tables/{name}.{suffix}" for name in _TABLES for suffix in ("csv", "tex")),
)

"""Every file that a report may have. An earlier report is replaced whole, so none may be missing here."""

from gazeload.pages.exhibits import exhibit_files
from gazeload.pages.methods_text import METHODS_FILES

PAGE_FILE = "report.html"
_FIGURES = """scores ladder confusion roc precision_recall calibration fit groups beeswarm dependence tree
    search setting_importance pupil_window"""
_TABLES = """scores ladder classes leads participants tasks groups measures features settings protocol quality
    every_score feature_settings telling_groups telling_measures paper_groups"""
REPORT_FILES = (PAGE_FILE, *METHODS_FILES, *exhibit_files(_FIGURES.split(), _TABLES.split()))

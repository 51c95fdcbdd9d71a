"""The largest inputs that are read. Each is well above what Terraform itself handles comfortably."""

MEGABYTE = 1 << 20

STATE = 256 * MEGABYTE
PLAN = 256 * MEGABYTE
EXPORT = 512 * MEGABYTE
LOG = 128 * MEGABYTE
BASELINE = 128 * MEGABYTE
DECISIONS = 128 * MEGABYTE
UNPACKED_WORKBOOK = 256 * MEGABYTE
CODE_FILE = 16 * MEGABYTE
# The names, values and signs in the code of one folder, or in one file. Each takes some 500 bytes once it is parsed.
CODE_TOKENS = 500_000
# In a row, outside strings and comments.
CODE_SPACES = 1_000
# A YAML or JSON file that code reads. It may have as many values as CODE_TOKENS, with its aliases expanded.
DATA_FILE = 2 * MEGABYTE
SETTINGS = 4 * MEGABYTE
REQUEST_BODY = 64 * MEGABYTE
# The findings, and the rows of access, that one page lists. A browser on a phone can still hold them.
ROWS_IN_A_PAGE = 25_000
# Such a workbook is about half of UNPACKED_WORKBOOK, so `triage` can read it back.
ROWS_IN_A_WORKBOOK = 50_000


def too_large(limit: int) -> str:
    return f"it is larger than the limit of {limit // MEGABYTE} MB"

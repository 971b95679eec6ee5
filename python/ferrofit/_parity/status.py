"""The exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    AGREE = 0
    DISAGREE = 1
    BAD_INPUT = 2
    NO_VERDICT = 3
    # As a shell reports SIGINT and SIGPIPE.
    INTERRUPTED = 130
    CLOSED_PIPE = 141

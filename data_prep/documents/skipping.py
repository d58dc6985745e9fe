"""Says why a file, or a part of it, is left out."""


class NotReadError(Exception):
    """The file is sound, but has no text that can be read. Reading names it and continues."""

    def __init__(self, reason: str, cure: str):
        self.reason, self.cure = reason, cure

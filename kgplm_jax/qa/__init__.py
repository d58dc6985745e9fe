"""Extractive question answering on MRQA and SQuAD files."""

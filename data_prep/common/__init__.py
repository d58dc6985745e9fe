"""Helpers that both packages use: errors, paths, text files, tables, progress."""

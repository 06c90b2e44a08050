"""Pages, charts and downloads. Everything here makes (path, bytes) and opens no file."""

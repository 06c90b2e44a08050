"""Pages, charts and downloads. Everything here yields (path, bytes) and writes nothing."""

"""Named data sets, users' files, splits and samples."""

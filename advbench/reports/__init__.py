"""Tables, plots and pages from cells."""

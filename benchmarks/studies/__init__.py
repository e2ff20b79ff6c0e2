"""The committed cells of each study, and the tables that the docs show of them."""

"""Types and contracts that every other layer shares. Imports no heavy library."""

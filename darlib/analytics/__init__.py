"""Reading an output: SQL over its tables, and what analysts and operators make of them. Nothing here needs torch."""

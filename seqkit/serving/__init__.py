"""`seqkit serve`: any model behind HTTP."""

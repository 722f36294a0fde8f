"""The drawings of fits, plates and measures, each a function of one table and plain labels.

They import no study, so that `export` loads them in a fraction of the time that a study takes.
"""

"""Python's control flow, turned into the graph's regions.

`rewrite` makes each branch, loop and handler a call of `runtime`. Where the
condition is known, that does what Python would. Where it is not, both sides are
traced from one snapshot of Python's state, and the two states are merged.
"""

"""`ml.jit`: traces a NumPy function into a graph, lowers that, and runs it natively.

Each of these uses only those below it:

    capture   what the function reads from outside, and the guards on it
    numpy     NumPy's, SciPy's and Python's functions, in terms of the graph
    flow      Python's control flow, turned into regions
    trace     the objects that stand for arrays and numbers
    lower     from the graph to IR, by way of the builder
    graph     the program, as data
"""

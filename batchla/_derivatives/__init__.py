"""Each operation's derivatives, over the array API. Nothing here knows a framework.

A rule says how an operation's outputs change with its matrices, as linear functions of their
tangents. Forward mode evaluates those functions, and reverse mode applies their adjoints. Both are
made of differentiable calls, none of which waits.
"""

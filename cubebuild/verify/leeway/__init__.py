"""How far rounding may move each element of an output, measured where there is no `compute` to analyse.

The magnitude of the whole output still caps each `atol`. So a leeway that comes out too large costs little, since a
fault seldom touches one element alone, while one that is too small fails a right kernel. Doubt makes it infinite.
"""

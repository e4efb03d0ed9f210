"""Training on a table that comes in pieces: a stream of batches, or Dask partitions.

A *batch* is one piece as the user gave it. A *part* is the binned rows of one or more batches,
which stay where they are while the controller asks them for sums.
"""

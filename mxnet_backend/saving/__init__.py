"""Reads and writes Keras's HDF5 files. `weight_order` also serves Keras 3."""

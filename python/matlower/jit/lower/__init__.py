"""Turns a graph into IR, by way of the builder."""

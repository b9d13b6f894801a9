"""Compiles and runs functions on tensors. It knows no array library."""

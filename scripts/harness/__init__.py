"""Builds idem and runs it on private servers, for the demo, the tests and the benchmarks."""

"""Coupled tensor factorization: the tensors, the dynamics, the objective and the solvers."""

"""What kernels are written with: one way to compile, records in raw memory, and vectors."""

"""The tracer, which runs inside the supervisor: ptrace under a seccomp filter."""

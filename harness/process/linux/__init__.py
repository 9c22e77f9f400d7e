"""What only Linux offers: /proc, the subreaper, pidfds, namespaces, inotify and the tracer."""

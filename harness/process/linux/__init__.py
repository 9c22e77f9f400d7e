"""The features that only Linux has: /proc, the subreaper, pidfds, namespaces, inotify and the tracer."""

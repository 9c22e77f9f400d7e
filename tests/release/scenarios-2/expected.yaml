name: a known bug
xfail: draft
steps:
  - expect: {file: draft}

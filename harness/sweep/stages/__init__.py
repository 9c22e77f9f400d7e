"""The five stages of a sweep. Each is one function, which takes the value that the stage before it returned.

    record     Workspace -> Recorded    runs the work once, under the tracer
    plan       Recorded  -> Planned     lists the crash states, and chooses those to try
    recover    Planned   -> Recovered   has a `Judge` give each chosen state a verdict
    explain    Recovered -> Explained   groups the failed states by cause, and confirms each cause
    summarise  Explained -> failures    decides whether the result can be trusted, and says what it covers

Each stage adds its counts to `Workspace.swept` as it goes, so that a sweep that ends early still reports them.
"""

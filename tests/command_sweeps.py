"""Reads the findings of a swept command."""


def findings(outcome):
    return outcome.scenario["sweep"]["findings"]


def titles(outcome):
    return [each["title"] for each in findings(outcome)]


def letter(outcome):
    return (outcome.folder / findings(outcome)[0]["report"]).read_text()


def replays(harness, outcome):
    """A saved state is judged as it was in the sweep."""
    finding = findings(outcome)[0]
    harness("replay", finding["case"]).fails(finding["message"])

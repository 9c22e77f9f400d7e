"""Provides the `query` and `equals` options for the checks that read JSON."""

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult

from harness.checks.formats import parse_json, parser_errors
from harness.errors import Failed, Inconclusive
from harness.runtime.decoding import doubting_absence, require_decoded
from harness.syntax.expected import EXPECTED, show_value
from harness.syntax.forms import Form, option
from harness.syntax.nodes import Pairs, show
from harness.syntax.reading import typed


def _json_query(text: str) -> ParsedResult:
    try:
        return jmespath.compile(text)
    except JMESPathError as error:
        raise ValueError(f"bad JMESPath query: {str(error).splitlines()[0].rstrip(':')}") from None


_JSON_QUERY = typed("a JMESPath query", _json_query)


class Queried(Form):
    query = option(
        _JSON_QUERY, "A JMESPath query into the JSON. Without `equals`, its result must not be null, false or empty."
    )
    equals = option(
        EXPECTED, "The expected result of the query. Without a query, the expected value of the whole content."
    )

    def judge_data(self, subject: str, data: object) -> None:
        """Fail unless parsed data satisfies `query` and `equals`. Messages call the data `subject`."""
        what = subject
        if self.query:
            what = f"{self.query.expression} in {subject}"
            try:
                data = self.query.search(data)
            # jmespath lets Python's own errors through, for example when a query compares text with a number.
            except (JMESPathError, TypeError, ValueError, ArithmeticError, RecursionError) as error:
                raise Inconclusive(f"{what} cannot be worked out", actual=str(error)) from None
        if self.equals:
            if not self.equals.accepts(data):
                raise Failed(f"{what} is {show_value(data)}", expected=str(self.equals), actual=show_value(data))
        elif self.query and (data is None or data is False or data in ("", [], {})):
            raise Failed(f"{what} is {show_value(data)}", expected="a value", actual=show_value(data))

    def judge_text(self, subject: str, content: bytes) -> None:
        """Fail unless the text satisfies `query` and `equals`. Messages call the text `subject`.

        With no query, text that equals the expected value as it stands passes. Otherwise it is parsed as JSON.
        """
        text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip()
        if not self.query and (not self.equals or self.equals.accepts_printed(text)):
            return
        # Require UTF-8 before running a query that has non-ASCII text. In another encoding the query would not find
        # that text, and a query that asks for its absence would pass by mistake.
        if self.query and not self.query.expression.isascii():
            require_decoded(subject, [content], self.query.expression)
        needs_json = self.query or (self.equals and isinstance(self.equals.node, Pairs))
        data: object = text
        with doubting_absence(subject, [content], show(self.equals.node) if self.equals else ""):
            try:
                with parser_errors(subject, "JSON", (), Inconclusive):
                    data = parse_json(text)
            except Inconclusive as problem:
                if needs_json:
                    raise Inconclusive(problem.message, actual=show_value(text)) from None
            self.judge_data(subject, data)

"""JSON replies with one thing wrong in each."""

import copy

# None of these names a host, so a damaged link leads nowhere but back to the test's own server.
ODD_VALUES = (None, True, -1, 10**400, float("nan"), "", "x", "http://[", "\0", [], [None], {})


def with_one_fault(document):
    """Copies of `document`, with each value in turn removed or replaced by each odd one."""
    yield from ODD_VALUES
    if isinstance(document, dict | list):
        for key in document if isinstance(document, dict) else range(len(document))[:2]:
            lacking = copy.copy(document)
            del lacking[key]
            yield lacking
            for value in with_one_fault(document[key]):
                changed = copy.copy(document)
                changed[key] = value
                yield changed

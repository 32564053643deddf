"""Which part of a test a run does. `make test` does what Debian's packages allow, and notes what it leaves.
`make test-all` then does just that, so that no test runs twice on one JDK. `make check` does everything."""
import unittest

DEBIANS_JDK = 17
# What `make test` has left of a test.
WHOLE, OTHER_JDKS = "whole", "other JDKs"


class LeftForLater(unittest.SkipTest):
    """Ends a test, which then counts as neither passed nor skipped."""
    REASON = "it belongs to make test-all"

    def __init__(self):
        super().__init__(self.REASON)


def beyond_debian(*goals):
    """Marks a test or a class that needs more than `make test` installs, and names what make must build for it."""
    def mark(test):
        test.goals_beyond_debian = goals
        return test

    return mark


def goals_beyond_debian(case):
    """None for a test that is not marked."""
    method = getattr(case, case.id().rpartition(".")[2], None)
    return getattr(method, "goals_beyond_debian", getattr(case, "goals_beyond_debian", None))


class Everything:
    def __init__(self, left=()):
        self.left = dict(left)  # by the test's id
        self.test = None  # the id of the one that is running

    def admits(self, case):
        return True

    def choose(self, majors):
        """Of the JDKs that a test asks for, those that it is to run on."""
        return majors

    def choose_more(self, names):
        return names


class Debian(Everything):
    def admits(self, case):
        if goals_beyond_debian(case) is not None:
            self.left[case.id()] = WHOLE
        return case.id() not in self.left

    def choose(self, majors):
        if DEBIANS_JDK not in majors:
            self.left[self.test] = WHOLE
            raise LeftForLater()
        if len(majors) > 1:
            self.left.setdefault(self.test, OTHER_JDKS)
        return [DEBIANS_JDK]

    def choose_more(self, names):
        self.left.setdefault(self.test, OTHER_JDKS)
        return []


class Rest(Everything):
    def admits(self, case):
        return case.id() in self.left

    def choose(self, majors):
        others = [major for major in majors if major != DEBIANS_JDK]
        return others if others and self.left[self.test] == OTHER_JDKS else majors


current = Everything()

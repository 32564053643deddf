"""`make guards` is slow, so its table is kept true from here."""
import unittest

from guards import GUARDS, PROOF
from harness import ROOT


class Table(unittest.TestCase):
    def test_each_edit_has_one_place_and_each_test_exists(self):
        tests = "".join(path.read_text() for path in (ROOT / "tests/e2e").glob("test_*.py"))
        for guard in GUARDS:
            with self.subTest(guard.hazard):
                for edit in guard.edits:
                    self.assertEqual((ROOT / edit.path).read_text().count(edit.old), 1, edit)
                self.assertTrue(guard.test == PROOF or (ROOT / f"tests/{guard.test}.c").exists()
                                or f"def {guard.test}" in tests)

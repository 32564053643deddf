import os

import harness


class Rings(harness.Case):
    def test_writers_with_nested_signals_have_no_data_race(self):
        done = harness.run(harness.BUILD / "tsan/ringbuf_test", env=os.environ | {"TSAN_OPTIONS": "halt_on_error=1"})
        self.assertIn("Failures: 0, Errors: 0", done.stdout)
        self.assertNotIn("ThreadSanitizer", done.stderr)

import unittest

import averages


class Tests(unittest.TestCase):
    def test_odd_count(self):
        self.assertEqual(averages.median([3, 1, 2]), 2)

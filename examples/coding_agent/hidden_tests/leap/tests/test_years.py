import unittest

import years


class Tests(unittest.TestCase):
    def test_usual_years(self):
        self.assertEqual([years.is_leap(2023), years.is_leap(2024)], [False, True])

    def test_centuries(self):
        self.assertEqual([years.is_leap(1900), years.is_leap(2000)], [False, True])

import unittest

import titles


class Tests(unittest.TestCase):
    def test_two_words(self):
        self.assertEqual(titles.slug("Hello World"), "hello-world")

    def test_extra_spaces(self):
        self.assertEqual(titles.slug(" Hello   World "), "hello-world")

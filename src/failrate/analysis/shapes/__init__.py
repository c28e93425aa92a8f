"""The TypedDicts of the JSON that failrate works out, prints and stores.

mypy checks both the code that builds each one and every renderer that reads it. These modules
import nothing heavy. Rates are shares from 0 to 1, and None means unknown or not measured.
"""

"""The judges' prices, under their former address."""

from failrate.pricing import judge_pricer as judge_pricer

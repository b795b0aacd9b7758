"""Separation with A ≥ 0 and S ≥ 0, in the sample domain, where the data fills a cone."""

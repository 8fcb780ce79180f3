"""The public segmenters: recipes of cues, priors and a cut."""

"""PCA and ICA, for comparison. They see the same coefficients as the sparse methods."""

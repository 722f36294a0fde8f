"""Arrays of parameters and summaries in; posteriors, probabilities and checks out."""

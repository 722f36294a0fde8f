"""Data in, named features out; and the step that sees a simulation as the data were seen."""

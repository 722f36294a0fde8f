"""The types that readers and simulators share."""

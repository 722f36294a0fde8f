"""The main job: which model explains these tracks, and with which parameters."""

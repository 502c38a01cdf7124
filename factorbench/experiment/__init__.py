"""The experiment file: its keys, its checks, and how it is read for each sensor."""

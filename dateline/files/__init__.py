"""Files as newsrooms export them, for `offline import` and `streams produce`."""

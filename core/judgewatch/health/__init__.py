"""Whether all that was sent arrives and is understood."""

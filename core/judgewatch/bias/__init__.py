"""One module a check. Each turns a monitor's evidence into a draft, and reads no store."""

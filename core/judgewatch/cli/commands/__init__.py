"""One module a command, named after it, with a click object called `command`."""

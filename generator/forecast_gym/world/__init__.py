"""The only code that touches the outside: files, git, the clock, entropy and the network."""

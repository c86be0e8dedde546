"""One module per command. Each imports its machinery when called, so that `--help` stays quick."""

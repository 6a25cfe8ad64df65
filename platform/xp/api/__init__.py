"""One plain function for each command, for notebooks and the command line alike."""

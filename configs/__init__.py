"""One preset per experiment in the paper. Each sets only what differs from the defaults."""

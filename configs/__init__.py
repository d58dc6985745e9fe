"""A preset for each row of the paper. Each holds only what differs from the defaults."""

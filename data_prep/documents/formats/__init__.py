"""One reader for each format. Each returns blocks, with a doubt marked wherever it has one."""

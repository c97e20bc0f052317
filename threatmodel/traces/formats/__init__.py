"""One reader for each trace format. `traces.detect` lists them."""

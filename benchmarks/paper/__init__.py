"""The paper's Table 3 in miniature: its presets on a small Wikipedia, beside a control."""

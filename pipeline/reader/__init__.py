"""The parts of `Video`: finding frames, decoding them, and making arrays of them."""
